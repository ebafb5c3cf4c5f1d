"""`auto` beside River and Vowpal Wabbit: each row is predicted, then learned.

    python benchmarks/streams.py DATA_FOLDER [--cache FOLDER]

The peers take five to fifteen minutes, and onlearn a few. Exits with status 1 if a target is missed.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.streams_data import LABELLED, VALUED, WIDE, Row, Stream, Verdict, load, report
from benchmarks.streams_onlearn import Bench, bench
from benchmarks.streams_peers import FOREST, Run, run_peers

MOST_BEHIND, LEAST_WINS, MOST_ERROR, LEAST_SPEED, MOST_HARM = 1.0, 6, 1.05, 3.0, 1.0
# A short stream takes onlearn some tens of milliseconds, too few to time just once.
RUNS = 5
# In these a label or value mostly repeats the one before.
IN_RUNS = ("elec2", "outdoor", "trump_approval")
DISTURBED = ("phishing", "segments", "bananas", "outdoor", "noaa")


def against_peers(stream: Stream, ours: Run, peers: dict[str, Run]) -> Iterator[Verdict]:
    """The accuracy, and then the speed."""
    pick = min if stream.regresses else max
    leader = pick(peers, key=lambda name: peers[name].figure)
    best = peers[leader].figure
    if stream.regresses:
        figure, target = f"error {ours.figure:.3f}", f"≤ {MOST_ERROR} × {best:.3f}, {leader}"
        yield Verdict(stream.name, figure, target, ours.figure <= MOST_ERROR * best)
    else:
        figure, target = f"{ours.figure:.2f}%", f"≥ {best:.2f} − {MOST_BEHIND:g}, {leader}"
        yield Verdict(stream.name, figure, target, ours.figure >= best - MOST_BEHIND)
    speed, forest = ours.rows_per_cpu_second, peers[FOREST].rows_per_cpu_second
    figure, target = f"{speed:,.0f} rows/CPU s, {speed / forest:.1f}×", f"≥ {LEAST_SPEED:g} × {forest:,.0f}"
    yield Verdict(stream.name, figure, f"{target}, {FOREST}", speed >= LEAST_SPEED * forest)


def disturbances(stream: Stream) -> Iterator[tuple[str, Stream]]:
    draw, field = np.random.default_rng(0).random, next(iter(stream.rows[0]))
    extras: dict[str, Callable[[int], Row]] = {
        "1e20 in the first row": lambda at: {field: 1e20} if at == 0 else {},
        "1e20 in row 500": lambda at: {field: 1e20} if at == 500 else {},
        "brief fields": lambda at: {f"n{at // 50}": draw() * 1000, f"c{at // 80}": str(int(draw() * 4))},
        "a field in half the rows": lambda at: {"extra": draw()} if draw() < 0.5 else {},
    }
    for name, extra in extras.items():
        yield name, Stream(stream.name, [row | extra(at) for at, row in enumerate(stream.rows)], stream.ys)


def harm(daemon: Bench, stream: Stream) -> Verdict:
    clean = daemon.run("auto", stream).figure
    costs = {name: clean - daemon.run("auto", other).figure for name, other in disturbances(stream)}
    worst = max(costs, key=costs.__getitem__)
    figure = f"{costs[worst]:+.2f} points lost"
    return Verdict(stream.name, figure, f"< {MOST_HARM:g}, at worst: {worst}", costs[worst] < MOST_HARM)


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keeps the peers' results.")
@click.option("--only", multiple=True, type=click.Choice(LABELLED + WIDE + VALUED), help="Just this stream.")
@click.option("--every-peer", is_flag=True, help="Runs the two slowest peers also where they do not lead.")
def main(data_folder: Path, cache: Path | None, only: tuple[str, ...], every_peer: bool) -> None:
    verdicts: list[Verdict] = []
    wins = 0
    with bench() as daemon:
        for name in only or LABELLED + WIDE + VALUED:
            click.echo(f"measuring {name}", err=True)
            stream = load(data_folder, name)
            peers = run_peers(stream, cache, every_peer)
            # Compiling and loading the kernels is not timed.
            daemon.run("auto", Stream(name, stream.rows[:300], stream.ys[:300]))
            runs = [daemon.run("auto", stream) for _ in range(RUNS)]
            ours = Run(*np.median(runs, axis=0).tolist())
            verdicts += against_peers(stream, ours, peers)
            if name in IN_RUNS:
                expecting = daemon.run({"name": "auto", "expect_runs": True}, stream)
                accuracy = next(against_peers(stream, expecting, peers))
                verdicts.append(accuracy._replace(subject=f"{name}, with expect_runs"))
            wins += name in LABELLED and all(ours.figure > peer.figure for peer in peers.values())
        # Last, so that their snapshots are not timed with the next stream.
        verdicts += [harm(daemon, load(data_folder, name)) for name in DISTURBED if not only or name in only]
    if not only:
        verdicts.append(Verdict("all nine", f"ahead on {wins}", f"≥ {LEAST_WINS}", wins >= LEAST_WINS))
    report(verdicts)


if __name__ == "__main__":
    main()
