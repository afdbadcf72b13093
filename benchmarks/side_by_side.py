"""reviewpulse beside two peer stacks, on one broker and Redis: python -m benchmarks.side_by_side DATA"""

import argparse
import json
import subprocess
import sys
import uuid
from collections import defaultdict
from pathlib import Path

import msgspec

from benchmarks.costs import HEADER, REVIEWPULSE, cost_of, counting_cost, figures, median, our_cost
from benchmarks.pipeline import dated_reviews, own_stack, publish, within_a_day, write_lines
from reviewpulse.files import ReadOptions, read_reviews
from reviewpulse.terminal import table

REQUIREMENTS = Path(__file__).parent / "peers/requirements.txt"
OURS, PEERS = "reviewpulse", ("tuned", "usual")
# The usual stack reads only this share of each topic, at which it still runs the longest.
USUAL_SHARE = 0.25


def plain_copy(paths, out):
    """The reviews in the one spelling that the peers read."""
    reviews = read_reviews(list(map(str, paths)), ReadOptions(need_ids=False))
    rows = ({k: v for k, v in msgspec.structs.asdict(review).items() if v} for review in reviews)
    return write_lines(out, rows)


def peer(folder, name, command, *arguments):
    return [folder / "env/bin/python", "-m", f"benchmarks.peers.{name}", command, folder, *arguments]


def set_up(folder, data):
    """Install and train the peers, once."""
    if (folder / "ready").exists():
        return
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder / "env"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", folder / "env", "-r", REQUIREMENTS], check=True)
    examples = plain_copy(sorted(data.glob("reviews/train*.jsonl.gz")), folder / "train.jsonl")
    for name in PEERS:
        subprocess.run(peer(folder, name, "train", examples), check=True)
    examples.rename(folder / "ready").write_text("")


def accuracies(stack, folder, data):
    test = plain_copy([data / "reviews/test.jsonl.gz"], stack.folder / "test.jsonl")
    found = {name: float(subprocess.check_output(peer(folder, name, "accuracy", test))) for name in PEERS}
    return found | {OURS: 100 * json.loads(stack.run("evaluate", test).stdout)["sentiment"]["accuracy"]}


def consume(stack, folder, reviews, runs, accuracy):
    topics = {"one": reviews[:1], "old": reviews, "fresh": within_a_day(reviews)}
    for topic, rows in topics.items():
        publish(stack, topic, rows)

    def size(name, topic):
        return max(int(len(topics[topic]) * (USUAL_SHARE if name == "usual" else 1)), 1)

    costs, settings = defaultdict(list), stack.settings
    for _ in range(runs):
        for topic in topics:
            costs[topic, OURS].append(our_cost(stack, topic, size(OURS, topic)))
            for name in PEERS:
                places = settings.kafka, topic, uuid.uuid4().hex, settings.redis
                command = peer(folder, name, "consume", *places, size(name, topic))
                costs[topic, name].append(counting_cost(stack, command, size(name, topic)))
    rows = []
    for topic in "old", "fresh":
        results = {
            name: figures(median(costs[topic, name]), median(costs["one", name]), size(name, topic))
            for name in (OURS, *PEERS)
        }
        for name, own in results.items():
            lead = f"{results[OURS][0] / own[0]:.1f}"
            rows.append([topic, name, *(f"{figure:,.0f}" for figure in own), f"{accuracy[name]:.1f}", lead])
    print(table(["Reviews", "Stack", *HEADER, "Accuracy", "Our lead"], rows, "<<" + ">" * 8), flush=True)


def score(stack, folder, data, runs):
    file = plain_copy(sorted(data.glob("reviews/train-*.jsonl.gz")), stack.folder / "large.jsonl")
    commands = [*REVIEWPULSE, "score", file], peer(folder, "tuned", "score", file)
    ours, tuned = map(
        median, zip(*([cost_of(c, stack.env) for c in commands] for _ in range(runs)), strict=True)
    )
    lines = file.read_bytes().count(b"\n")
    print(
        f"score, {lines:,} reviews with start-up: {lines / ours.seconds:,.0f} a second; "
        f"tuned {lines / tuned.seconds:,.0f}; our lead {tuned.seconds / ours.seconds:.1f}, "
        f"and {tuned.cpu / ours.cpu:.1f} in CPU time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="Keeps their programs and models.")
    arguments = parser.parse_args()
    folder, data = arguments.peers.resolve(), arguments.data.resolve()
    set_up(folder, data)
    with own_stack() as stack:
        # This also compiles the kernel, if the install is new.
        accuracy, reviews = accuracies(stack, folder, data), dated_reviews(data)
        print(f"{len(reviews):,} reviews, medians of {arguments.runs} runs")
        consume(stack, folder, reviews, arguments.runs, accuracy)
        score(stack, folder, data, arguments.runs)


if __name__ == "__main__":
    main()
