"""What a model is for. Nothing outside this package asks which task a model has."""

from onlearn.engine.model.tasks.anomaly import Anomaly
from onlearn.engine.model.tasks.classification import Classification
from onlearn.engine.model.tasks.clustering import Clustering
from onlearn.engine.model.tasks.regression import Regression
from onlearn.engine.model.tasks.task import Task
from onlearn.engine.model.tasks.transcription import Transcription

TASKS: dict[str, type[Task]] = {
    "classify": Classification,
    "regress": Regression,
    "transcribe": Transcription,
    "anomaly": Anomaly,
    "cluster": Clustering,
}
DEFAULT_TASK = "classify"
