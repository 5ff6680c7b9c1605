from .comparison import ComparisonExplorer as ComparisonExplorer
from .names import NameExplorer as NameExplorer
from .rects import RectListExplorer as RectListExplorer
