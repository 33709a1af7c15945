"""Pictures of a run. Each reads the run's record, so a mistake in a kernel shows as a mistake."""

from ascendviz.views.bursts import bursts
from ascendviz.views.core_map import core_map
from ascendviz.views.explore import explore
from ascendviz.views.knock_out import knock_out
from ascendviz.views.lanes import lanes
from ascendviz.views.layout_conversion import layout_conversion
from ascendviz.views.layout_map import layout_map
from ascendviz.views.line_costs import LineCosts, line_costs
from ascendviz.views.memory_map import memory_map
from ascendviz.views.mismatch_map import mismatch_map
from ascendviz.views.picture import Picture
from ascendviz.views.playground import playground
from ascendviz.views.roofline import roofline
from ascendviz.views.stepper import Stepper, stepper
from ascendviz.views.timeline import timeline
from ascendviz.views.viewer import viewer

__all__ = [
    "LineCosts",
    "Picture",
    "Stepper",
    "bursts",
    "core_map",
    "explore",
    "knock_out",
    "lanes",
    "layout_conversion",
    "layout_map",
    "line_costs",
    "memory_map",
    "mismatch_map",
    "playground",
    "roofline",
    "stepper",
    "timeline",
    "viewer",
]
