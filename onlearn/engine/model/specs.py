"""Makes a model's specification from a client's choices, and compares the two."""

from onlearn.engine.model.choices import choose, filled_in
from onlearn.engine.model.model import Model
from onlearn.engine.model.tasks import TASKS
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.operations.models import CreateRequest
from onlearn.protocol.requests import PluginChoice, parse_choice
from onlearn.sdk.registry import PluginKind, Registry
from onlearn.store.records import PluginSpec, Spec


def usual_task(registry: Registry, extractor: PluginChoice) -> str:
    return str(registry.extractors[choose(registry, "extractor", extractor).name].usual_task)


def new_spec(
    registry: Registry,
    limits: Limits,
    extractor: PluginChoice,
    learner: PluginChoice | None,
    task: str,
    seed: int,
) -> Spec:
    chosen = choose(registry, "extractor", extractor)
    if learner is None:
        learner = _recommended(registry, chosen.name, task)
    spec = Spec(chosen, choose(registry, "learner", learner), task, seed)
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


def differences(registry: Registry, spec: Spec, request: CreateRequest) -> str:
    """How an existing model differs from what the request names. What it leaves out is not compared."""
    found = _plugin_differences(registry, "extractor", spec.extractor, request.extractor)
    if request.learner is not None:
        found += _plugin_differences(registry, "learner", spec.learner, request.learner)
    if request.task not in (None, spec.task):
        found.append(f"the task {spec.task!r}")
    return " and ".join(found)


def _plugin_differences(
    registry: Registry, kind: PluginKind, spec: PluginSpec, choice: PluginChoice
) -> list[str]:
    name, named = parse_choice(choice)
    if name != spec.name:
        return [f"the {kind} {spec.name!r}, not {choose(registry, kind, choice).name!r}"]
    stored = filled_in(registry, kind, spec)
    wanted = choose(registry, kind, {**stored, **named}).settings
    return [f"the {kind}'s {name} = {stored[name]!r}" for name in wanted if wanted[name] != stored[name]]


def _recommended(registry: Registry, extractor: str, task: str) -> str:
    """The extractor's first choice that is installed and can do the task, or else any that can."""
    installed, plugin = registry.learners, registry.extractors[extractor]
    for name in (
        *plugin.recommends_for.get(task, ()),
        *plugin.recommends,
        *TASKS[task].recommends,
        *sorted(installed),
    ):
        if name in installed and TASKS[task].abilities <= installed[name].abilities:
            return name
    raise Invalid(f"no installed learner can {task}; install one")
