"""Find the endoscope's picture in a frame: without padding, panels, insets or a second eye."""

from surgscribe.video.endoscope.finding import find_field_of_view, refined
from surgscribe.video.endoscope.view import FieldOfView

__all__ = ["FieldOfView", "find_field_of_view", "refined"]
