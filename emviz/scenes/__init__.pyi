from .inequality import jensen as jensen
from .standard import chart as chart
from .standard import compare as compare
from .standard import run as run
