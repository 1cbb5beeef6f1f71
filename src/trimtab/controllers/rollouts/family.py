"""The controllers of Argo Rollouts' kinds."""

from trimtab.controllers.rollouts.analysis.controller import AnalysisRunController
from trimtab.controllers.rollouts.controller import RolloutController
from trimtab.controllers.rollouts.experiments import ExperimentController
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.controllers.rollouts.trials import Children
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler


def controllers(manager: Manager, settings: RolloutSettings) -> list[Reconciler]:
    children = Children(manager)
    return [
        RolloutController(manager, settings, children),
        AnalysisRunController(manager, settings),
        ExperimentController(manager, settings, children),
    ]
