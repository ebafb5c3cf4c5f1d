import asyncio
import io

import pytest

from onlearn import AsyncClient, Sample, errors
from tests.client.relay import until


def learned_xs(client):
    return [sample["x"][0] for sample in client.history("m", limit=10_000)["samples"]]


def test_concurrent_calls_take_effect_in_order_and_get_their_own_replies(onlearn_daemon, client):
    async def main():
        async with AsyncClient(onlearn_daemon.endpoint) as other:
            return await asyncio.gather(*(other.learn("m", [n], "a") for n in range(400)))

    replies = asyncio.run(main())
    assert learned_xs(client) == list(range(400))
    assert [reply["seq"] for reply in replies] == [sample["seq"] for sample in client.history("m")["samples"]]


def test_concurrent_calls_keep_their_order_across_a_crash(onlearn_daemon, client):
    async def main():
        async with AsyncClient(onlearn_daemon.endpoint, wait=120) as other:
            calls = [asyncio.create_task(other.learn("m", [n], "a")) for n in range(1000)]
            await calls[50]
            onlearn_daemon.kill()
            await asyncio.to_thread(onlearn_daemon.start)
            await asyncio.gather(*calls)

    asyncio.run(main())
    assert learned_xs(client) == list(range(1000))


def together(relay, *calls):
    async def main():
        async with AsyncClient(relay.endpoint) as other:
            return await asyncio.gather(*(other.request(op, model="m", **fields) for op, fields in calls))

    return asyncio.run(main())


LESSON = "learn", {"x": [1], "y": "wrong", "id": "a"}


@pytest.mark.parametrize(
    "first", [LESSON, ("learn_many", {"xs": [[2], [1]], "ys": ["b", "wrong"], "ids": [None, "a"]})]
)
@pytest.mark.parametrize("later", [("learn", {"x": [1]}), ("feedback", {})])
def test_a_refused_lesson_does_not_land_after_its_correction(relay, client, first, later):
    relay.faults += ["busy"]
    together(relay, first, (later[0], {**later[1], "id": "a", "y": "right"}), ("learn", {"x": [3], "y": "c"}))
    assert [sample["y"] for sample in client.history("m")["samples"]][-3:] == ["wrong", "right", "c"]


def test_a_refused_batch_of_a_stream_does_not_land_after_its_correction(relay, client):
    relay.faults += ["busy"]

    async def main():
        async with AsyncClient(relay.endpoint) as other:
            samples = [Sample([1], "wrong", id="a"), Sample([2], "b", id="b")]
            await asyncio.gather(other.learn_stream("m", samples), other.learn("m", [1], "right", id="a"))

    asyncio.run(main())
    assert [sample["y"] for sample in client.history("m", ids=["a"])["samples"]] == ["wrong", "right"]


@pytest.mark.parametrize("holding", ["predict", "append"])
def test_feedback_waits_for_the_refused_request_that_holds_its_sample(relay, client, holding):
    relay.faults += ["busy"]
    together(relay, (holding, {"x": [1], "id": "a"}), ("feedback", {"id": "a", "y": "right"}))
    assert learned_xs(client) == [1]


@pytest.mark.parametrize("undo", [("forget", {"label": "wrong"}), ("rollback", {"to": 0})])
@pytest.mark.parametrize("faults", [["busy"], ["pass", "busy"]])
def test_an_undo_erases_the_lessons_before_it_and_none_after(relay, client, undo, faults):
    relay.faults += faults
    together(relay, ("learn", {"x": [1], "y": "wrong"}), undo, ("learn", {"x": [2], "y": "wrong"}))
    assert learned_xs(client) == [2]


def test_only_what_could_be_harmed_waits_and_a_cancelled_call_frees_it(relay, client):
    relay.faults += ["swallow", "swallow"]

    async def main():
        async with AsyncClient(relay.endpoint) as other:
            lost = asyncio.create_task(other.learn("m", [1], "wrong", id="a"))
            stroke = asyncio.create_task(other.append("m", "pen", [1], at=0))
            await asyncio.to_thread(until, lambda: len(relay.requests) == 2)
            await other.append("m", "pen", [1], at=0)
            await other.learn("m", [2], "b", id="b")
            await other.learn("m", [3], "b", id="a", user="ann")
            later = [asyncio.create_task(other.learn("m", [1], y, id="a")) for y in ("cancelled", "right")]
            await asyncio.sleep(0)
            await other.predict("m", [1])
            assert [call.cancel() for call in (later[0], stroke, lost)] == [True] * 3
            await later[1]

    asyncio.run(main())
    assert [sample["y"] for sample in client.history("m")["samples"]] == ["b", "b", "right"]


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(relay):
    relay.faults += ["delay"]

    async def main():
        async with AsyncClient(relay.endpoint) as client:
            slow = asyncio.create_task(client.ping())
            await asyncio.to_thread(until, lambda: relay.spoiled)
            assert "models" in await client.models()
            assert slow.cancel()
            relay.release.set()
            assert "learned" in await client.describe("m")

    asyncio.run(main())


def test_a_slow_change_stays_among_the_numbers_that_the_daemon_remembers(relay, monkeypatch):
    monkeypatch.setattr("onlearn.client.session._HALF_WINDOW", 3)
    relay.faults += ["delay"]

    async def main():
        async with AsyncClient(relay.endpoint) as client:
            slow = asyncio.create_task(client.learn("m", [0], "a"))
            await asyncio.to_thread(until, lambda: relay.spoiled)
            for _ in range(10):
                await client.learn("m", [1], "a")
            relay.release.set()
            await slow

    asyncio.run(main())
    pairs = [tuple(request["once"]) for request in relay.requests]
    assert len(set(pairs)) == 11
    assert max(number for name, number in pairs if name == pairs[0][0]) == 6


def test_streams_and_transfers_work_as_in_the_blocking_client(onlearn_daemon, client):
    async def samples():
        for n in range(40):
            yield [n % 2, 1 - n % 2], n % 2
        yield "text", 0

    async def main():
        async with AsyncClient(onlearn_daemon.endpoint) as other:
            with pytest.raises(errors.Invalid) as caught:
                await other.learn_stream("m", samples(), batch_size=16)
            assert caught.value.details["index"] == 40
            await other.export_model("m", file := io.BytesIO())
            await other.import_model("copy", io.BytesIO(file.getvalue()))
            return [
                prediction["label"] async for prediction in other.predict_stream("copy", [[1, 0], [0, 1]])
            ]

    assert asyncio.run(main()) == [1, 0]


def test_one_client_serves_one_event_loop_after_another(relay):
    client = AsyncClient(relay.endpoint)
    relay.faults += ["busy"]
    assert asyncio.run(client.ping()) == asyncio.run(client.ping())
    client.close()


def test_an_absent_daemon_is_unreachable(nowhere):
    async def main():
        async with AsyncClient(nowhere, wait=0.2) as client:
            await client.ping()

    with pytest.raises(errors.Unreachable, match="no daemon"):
        asyncio.run(main())


def test_closing_ends_the_calls_in_progress(nowhere):
    async def main():
        client = AsyncClient(nowhere, wait=600)
        asyncio.get_running_loop().call_soon(client.close)
        await client.ping()

    with pytest.raises(errors.Unreachable, match="closed"):
        asyncio.run(main())
