"""A game's temporary hooks do not reach the calls, the copies or the fingerprints of other threads."""

from concurrent.futures import ThreadPoolExecutor

import torch

from interplay._utils.hooks import ThreadHook
from interplay.backends.devices import copy_with
from interplay.core.identity.fingerprint import fingerprint

INPUTS = torch.ones(1, 2)


class Doubling(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.factor = 2
        self.register_forward_hook(self.scale, with_kwargs=True)

    def scale(self, module, args, kwargs, outputs):
        return self.factor * outputs


def zeroing(module):
    return module.register_forward_hook(ThreadHook(lambda module, args, kwargs, outputs: 0 * outputs), with_kwargs=True)


def test_a_hook_acts_in_its_own_thread_alone():
    module = Doubling()
    expected = module(INPUTS)
    with zeroing(module), ThreadPoolExecutor(1) as pool:
        assert module(INPUTS) == 0
        assert pool.submit(module, INPUTS).result() == expected


def test_a_copy_has_the_users_hooks_alone_and_they_refer_to_the_copy():
    module = Doubling()
    expected = module(INPUTS)
    with zeroing(module):
        copied = copy_with(module, {})
    assert copied(INPUTS) == expected
    copied.factor = 4
    assert (copied(INPUTS), module(INPUTS)) == (2 * expected, expected)


def test_a_hook_may_be_added_in_the_middle_of_a_copy():
    module = Doubling()

    class Interrupting:
        def __call__(self, *arguments):
            return None

        def __deepcopy__(self, memo):
            zeroing(module)
            return self

    module.register_forward_hook(Interrupting(), prepend=True)
    expected = module(INPUTS)
    assert copy_with(module, {})(INPUTS) == expected


def test_a_fingerprint_has_the_users_hooks_alone():
    module = torch.nn.Linear(2, 1)
    plain = fingerprint(module)
    with zeroing(module):
        assert fingerprint(module) == plain
    with module.register_forward_hook(lambda module, args, outputs: -outputs):
        assert fingerprint(module) != plain
