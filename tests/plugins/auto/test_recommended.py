import pytest


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("extractor", ["vector", "record", "concat"])
def test_a_table_gets_auto_when_no_learner_is_named(onlearn_client, extractor, task):
    onlearn_client.create("table", extractor, task=task)
    learner = onlearn_client.describe("table")["learner"]
    if (extractor, task) == ("record", "regress"):
        assert learner["name"] == "forecast"
        learner = learner["member"]
    assert learner["name"] == "auto"
