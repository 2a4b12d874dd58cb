"""The tuned constants that have no sweep, by what one would need. Their values rest on no script here."""

UNSWEPT = {
    "a GPU": {
        "adapters.image.game": "_GPU_BATCH_PIXELS",
        "adapters.text.continuation_scores": "_OTHER_TOKENS",
        "adapters.text.encoder_decoder": "_OTHER_TOKENS",
        "adapters.text.token_model": "_OTHER_TOKENS",
        "adapters.text.tree_runner": "_OTHER_TOKENS",
        "adapters.units.setup": "_GPU_PASS_VALUES",
        "backends.passes": "_MAX_GROWTH _WORTHWHILE_GAIN",
    },
    "a truth: they shape the players, the stand-ins or a definition, so another value asks another question": {
        "adapters.image.maskers": "_BLURRED_SIDE _INPAINTED_SIDE _BLUR_WIDTHS_PER_SIDE",
        "adapters.image.regions": "_SLIC_SIDE _SLIC_COMPACTNESS _SLIC_FULL_BLUR_SIDE",
        "adapters.text.maskers": "_CANDIDATES_PER_GAP",
        "core.coarsening": "_MAX_SENTENCE_WORDS _MIN_MEAN_SIZE _USUAL_SPLITS",
        "results.citations": "_MIN_SHARE_SAID",
    },
    "a direct measurement: they stand for the cost of a pass, a start or an import, which no case's loss shows": {
        "adapters.text.continuation_scores": "_PASS_OVERHEAD",
        "batch.workers": "_STARTING_SECONDS",
        "methods.shapley.covariance": "_MIN_LAPACK_ROWS",
    },
}
