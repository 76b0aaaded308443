"""Workflow metrics: phases, steps and actions by accuracy and F1; tools and triplets by mAP."""

from surgscribe.scoring.workflow.scores import WorkflowScores, score_workflow
from surgscribe.scoring.workflow.task import Task

__all__ = ["Task", "WorkflowScores", "score_workflow"]
