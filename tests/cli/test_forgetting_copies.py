from tests.support.daemons import eventually


def test_forget_tells_of_the_copies_in_another_model(onlearn, client):
    client.create("pile", "text", task="cluster")
    client.observe_many("pile", ["refund", "parcel"] * 10, ids=list("abcdefghijklmnopqrst"))
    client.fit("pile")
    cluster = client.predict("pile", "refund")["label"]
    first, second = (
        each["id"] for each in client.name_cluster("pile", cluster, "x", to="router")["copies"][:2]
    )
    assert "(and 1 copied to router)" in onlearn("forget", "pile", "--id", first, "--yes").stdout
    client.learn("router", "later", "y")
    client.configure("router", history={"samples": 1})
    eventually(lambda: len(client.history("router")["samples"]) == 1)
    assert "may remain in router" in onlearn("forget", "pile", "--id", second, "--yes", status=3).stderr
