"""Makes a model's specification from a client's choices, and compares the two."""

from onlearn.engine.model.model import Model
from onlearn.engine.model.registry import PluginTable, Registry
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.requests import Create, PluginChoice, TaskName
from onlearn.sdk import Extractor, Learner
from onlearn.store.records import PluginSpec, Spec


def new_spec(
    registry: Registry,
    limits: Limits,
    extractor: PluginChoice,
    learner: PluginChoice | None,
    task: TaskName,
    seed: int,
) -> Spec:
    chosen = registry.extractors.choose(extractor)
    if learner is None:
        learner = _recommended(registry, chosen.name, task)
    spec = Spec(chosen, registry.learners.choose(learner), task, seed)
    new_model(registry, limits, spec)
    return spec


def new_model(registry: Registry, limits: Limits, spec: Spec) -> Model:
    """Refuses plugins that do not go together, and settings that would make it too large."""
    model = Model(spec, registry)
    if (needed := model.memory(1)) > limits.model_bytes:
        raise TooLarge(
            f"these settings need {needed} bytes of memory, over the limit of {limits.model_bytes}; "
            "choose smaller ones"
        )
    return model


def differences(registry: Registry, spec: Spec, request: Create) -> str:
    """How an existing model differs from what the request names. What it leaves out is not compared."""
    found = _plugin_differences(registry.extractors, spec.extractor, request.extractor)
    if request.learner is not None:
        found += _plugin_differences(registry.learners, spec.learner, request.learner)
    if request.task not in (None, spec.task):
        found.append(f"the task {spec.task!r}")
    return " and ".join(found)


def _plugin_differences(
    family: PluginTable[Extractor] | PluginTable[Learner], spec: PluginSpec, choice: PluginChoice
) -> list[str]:
    named = dict(choice) if isinstance(choice, dict) else {"name": choice}
    if named.get("name") != spec.name:
        return [f"the {family.noun} {spec.name!r}, not {family.choose(choice).name!r}"]
    stored = family.filled_in(spec)
    wanted = family.choose({**stored, **named}).settings
    return [
        f"the {family.noun}'s {name} = {stored[name]!r}" for name in wanted if wanted[name] != stored[name]
    ]


def _recommended(registry: Registry, extractor: str, task: TaskName) -> str:
    """The extractor's first choice that is installed and can do the task, or else any that can."""
    installed = registry.learners.classes
    for name in (*registry.extractors.classes[extractor].recommends, *sorted(installed)):
        if name in installed and (task == "classify" or "regress" in installed[name].abilities):
            return name
    raise Invalid(f"no installed learner can {task}; install one")
