from .adapters.imputers import Baseline as Baseline
from .adapters.imputers import Marginal as Marginal
from .adapters.imputers import Shift as Shift
from .adapters.noise import Noise as Noise
from .adapters.tabular import tabular as tabular
from .adapters.text import text as text
from .explaining import explain as explain
from .facts import Facts as Facts
from .game import Game as Game
from .methods.certified import ConvergenceWarning as ConvergenceWarning
from .methods.concise import Concise as Concise
from .methods.harsanyi import Harsanyi as Harsanyi
from .methods.on_manifold import OnManifold as OnManifold
from .methods.sparsest import Sparsest as Sparsest
from .results.explanation import Certificate as Certificate
from .results.explanation import Explanation as Explanation
from .results.files import load as load

__version__: str
