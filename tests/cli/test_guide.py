from tests.support.guides import blocks, shell


def test_the_guides_examples_run(onlearn, client):
    done = shell("".join(blocks("command-line.md", "sh")))
    assert "\nbanana\tbanana=" in done.stdout
    assert [entry["model"] for entry in client.models()["models"]] == ["fruit", "fruit-before"]
    assert client.describe("fruit")["learner"]["name"] == "perceptron"
