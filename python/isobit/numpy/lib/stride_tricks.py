"""Views with strides of your own."""

from .._memory import as_strided as as_strided
from .._memory import sliding_window_view as sliding_window_view
