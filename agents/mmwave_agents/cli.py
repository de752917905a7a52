"""The `mmwave-agents` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmwave_agents
from mmwave_gym.arguments import add_data_arguments, assignment, data_keywords
from mmwave_gym.command import run

_PAIRS: dict[str, Any] = {"type": assignment, "action": "append", "metavar": "NAME=VALUE"}


def _keywords(parsed: argparse.Namespace) -> dict[str, Any]:
    return {"seed": parsed.seed, **dict(parsed.set), **data_keywords(parsed)}


def _learning(parsed: argparse.Namespace) -> dict[str, Any]:
    return {"options": dict(parsed.option), "checkpoint": parsed.checkpoint, **_keywords(parsed)}


def _train(parsed: argparse.Namespace) -> None:
    from mmwave_gym.files import require_writable

    require_writable(parsed.output)
    unnamed = parsed.checkpoint is None
    if unnamed:
        parsed.checkpoint = Path(f"{parsed.output}.checkpoint")
    mmwave_agents.train(parsed.name, parsed.env_id, **_learning(parsed)).save(parsed.output)
    if unnamed:
        parsed.checkpoint.unlink(missing_ok=True)
    print(f"saved {parsed.output}")


def _evaluate(parsed: argparse.Namespace) -> None:
    from mmwave_agents.catalogue import AGENTS
    from mmwave_agents.intervals import as_json

    keywords = _keywords(parsed)
    seed = keywords.pop("seed")
    if any(parsed.agent in names for names in AGENTS.values()):
        agent = mmwave_agents.pretrained(parsed.agent, parsed.env_id, **keywords)
    else:
        agent = mmwave_agents.load(parsed.agent)
    kpis = mmwave_agents.evaluate(agent, parsed.env_id, parsed.episodes, seed, **keywords)
    if parsed.json:
        print(json.dumps(as_json(kpis), indent=2))
    else:
        print("\n".join(f"{name:<24}{value}" for name, value in kpis.items()))


def _benchmark(parsed: argparse.Namespace) -> None:
    from mmwave_agents.benchmark import benchmark
    from mmwave_agents.benchmark.cases import choose_cases
    from mmwave_agents.benchmark.guests import find_guest

    keywords = {**dict(parsed.set), **data_keywords(parsed)}
    if parsed.list:
        for case in choose_cases(parsed.tasks, keywords):
            print(f"{case.name:<24}{case.title}: {', '.join(p.label for p in case.players)}")
        return
    options: dict[str, dict[str, Any]] = {}
    for name, value in parsed.option:
        agent, _, option = name.partition(".")
        options.setdefault(agent, {})[option] = value
    guests = {text: find_guest(text) for text in parsed.agent}
    settings = {name: getattr(parsed, name) for name in ("only", "episodes", "seeds", "ray")}
    if clash := keywords.keys() & {*settings, "tasks", "agents", "options", "output"}:
        raise ValueError(f"{clash.pop()} is no setting of an environment; see --help")
    results = benchmark(
        parsed.tasks, guests, options=options, output=parsed.output, **settings, **keywords
    )
    print(results.json() if parsed.json else f"{results}\n\nsaved in {parsed.output}")
    for text in guests:
        if not any(row.kpis for row in results.rows if row.agent == text):
            raise ValueError(f"{text} fits none of these cases")


def _select(parsed: argparse.Namespace) -> None:
    arguments = parsed.name, parsed.env_id, parsed.count, parsed.method
    print(json.dumps(mmwave_agents.select_probes(*arguments, **_learning(parsed))))


def _reproduce_initial_access(parsed: argparse.Namespace) -> None:
    from mmwave_agents.reproduce.initial_access import reproduce

    print(reproduce(parsed.output, parsed.receivers, parsed.counts, parsed.seed))


def _reproduce_handover(parsed: argparse.Namespace) -> None:
    from mmwave_agents.reproduce.handover import reproduce

    print(reproduce(parsed.output, parsed.samples, parsed.noise_db, parsed.seed))


def _ship(parsed: argparse.Namespace) -> None:
    from mmwave_agents import shipped

    shipped.ship(parsed.files or list(shipped.SHIPPED), parsed.output or shipped.FOLDER)


def _add_environment(parser: argparse.ArgumentParser, *, learns: bool) -> None:
    add = parser.add_argument
    add("env_id", help="such as BeamIA-LoS-v0")
    add("--set", default=[], help="an environment setting, such as 'probes=[0,8,16]'", **_PAIRS)
    add("--seed", type=int, default=0)
    if learns:
        add("--option", default=[], help="a training option, such as steps=5000", **_PAIRS)
        add("--checkpoint", type=Path, help="keep progress in this file, and resume from it")
    add_data_arguments(parser)


def _add_benchmark(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK", help="sweep, handover, nr, or a case (default: all)")
    add("--list", action="store_true", help="name the cases and their agents, and play none")
    add(
        "--agent",
        action="append",
        default=[],
        help="one of yours: module:factory, a saved agent, or an SB3 model as PPO:model.zip",
    )
    add("--only", nargs="*", metavar="NAME", help="those of our agents that should play")
    add("--episodes", type=int, help="of each case")
    add("--seeds", type=int, metavar="N", help="train each learned agent N times")
    add("--set", default=[], help="a setting for every case, such as noise_db=2", **_PAIRS)
    add("--option", default=[], help="a training option, such as ppo.steps=100000", **_PAIRS)
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster: auto, local or its address")
    add("--json", action="store_true")
    add("-o", "--output", type=Path, default=Path("results/benchmark"), help="a folder")
    add_data_arguments(parser)
    parser.set_defaults(handler=_benchmark)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="mmwave-agents", description="Train and score agents on mmwave-gym's environments."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train an agent and save it")
    train.add_argument("name", help="such as deepia")
    _add_environment(train, learns=True)
    train.add_argument("-o", "--output", type=Path, required=True, help="the file to write")
    train.set_defaults(handler=_train)

    evaluate = commands.add_parser("evaluate", help="score an agent on test data")
    evaluate.add_argument("agent", help="a saved agent's file, or the name of a shipped one")
    _add_environment(evaluate, learns=False)
    evaluate.add_argument("--episodes", type=int)
    evaluate.add_argument("--json", action="store_true")
    evaluate.set_defaults(handler=_evaluate)

    _add_benchmark(commands.add_parser("benchmark", help="set agents side by side; resumes"))

    select = commands.add_parser("select", help="choose the beams that an agent should probe")
    select.add_argument("name", help="deepia or deepia-paper")
    _add_environment(select, learns=True)
    select.add_argument("--count", type=int, required=True)
    select.add_argument("--method", default="fast", help="fast (default), sfs or msb")
    select.set_defaults(handler=_select)

    reproduce = commands.add_parser("reproduce", help="make a paper's tables and figures")
    papers = reproduce.add_subparsers(required=True, metavar="PAPER")
    access = papers.add_parser("initial-access", help="DeepIA; resumes if interrupted")
    access.add_argument("-o", "--output", type=Path, default=Path("results/initial-access"))
    access.add_argument("--receivers", type=int, default=1_000_000, help="fewer for a quick look")
    access.add_argument("--counts", type=int, nargs="+", metavar="M", help="numbers of probes")
    access.add_argument("--seed", type=int, default=0)
    access.set_defaults(handler=_reproduce_initial_access)

    handover = papers.add_parser("handover", help="the staged model; resumes if interrupted")
    handover.add_argument("-o", "--output", type=Path, default=Path("results/handover"))
    handover.add_argument("--samples", type=int, default=1_342_701, help="fewer for a quick look")
    handover.add_argument("--noise-db", type=float, nargs="+", default=[0, 1, 3, 5], metavar="DB")
    handover.add_argument("--seed", type=int, default=0)
    handover.set_defaults(handler=_reproduce_handover)

    ship = commands.add_parser("ship", help="train the weights that come with the package")
    ship.add_argument("files", nargs="*", help="their names (default: all)")
    ship.add_argument("-o", "--output", type=Path, help="a folder (default: the package's own)")
    ship.set_defaults(handler=_ship)
    return run(parser, arguments)


if __name__ == "__main__":
    sys.exit(main())
