"""Training `recurrent` on the expected return of its own choices."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.dense import Dense
from mmwave_agents.early_stopping import while_improving
from mmwave_agents.handover import recurrent
from mmwave_agents.handover.base import change_costs, require_all_beams
from mmwave_agents.handover.lessons import PIECE_STEPS, Lessons, Piece
from mmwave_agents.handover.logs import validation_regret, with_long_walks
from mmwave_agents.handover.recurrent import Appraisal, RecurrentAgent
from mmwave_agents.handover.shortlist import LEVEL_UNIT_DB, Shortlister
from mmwave_agents.network import initial_kernel, rise_and_fall
from mmwave_agents.problem import Problem, derive_seed
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.handover import HandoverSettings

# A round of training draws several batches of runs, and takes a piece of each in turn, so that one
# update is unlike the last.
_COPIES, _RUN_STEPS, _MOST_BATCHES = 64, 256, 8
_FEWEST_ROUNDS = 16
_MOST_PASSES = 200
_OPTIMISER = optax.chain(
    optax.clip_by_global_norm(1.0),
    optax.contrib.muon(1.0, beta=0.9, weight_decay=0.03, consistent_rms=0.2),
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings of the training.

    Attributes:
        samples: steps of walks to learn from; of a recording, at most 200 passes.
        validation_samples: played for the score in `training`. A recording's validation split is
            played after each round, and the best round's weights are kept.
        width: units of memory. The other layers scale with it.
        learning_rate: Muon's, at its peak.
        variety: the share of walks that are made unlike the source's (see `Lessons`); by
            default 0.25, and 0.6 of a recording.
    """

    samples: int = 12_000_000
    validation_samples: int = 64_000
    width: int = 128
    learning_rate: float = 7e-3
    variety: float | None = None

    def __post_init__(self) -> None:
        checks.fields(self, samples=(1, 10**10), validation_samples=(1, 10**8), width=(4, 2048))
        checks.fields(self, learning_rate=(1e-8, 1.0), variety=(0.0, 1.0))


class Network(nnx.Module):
    """The layers that `recurrent`'s equations call."""

    def __init__(self, beams: int, width: int, seed: int) -> None:
        rngs = nnx.Rngs(0)
        for index, (name, shape) in enumerate(recurrent.layer_shapes(beams, width).items()):
            variance = 0.01 if name in ("hints", "verdict") else 0.25 if name == "recur" else 1.0
            kernel_init = initial_kernel(seed + index, variance)
            setattr(self, name, nnx.Linear(*shape, kernel_init=kernel_init, rngs=rngs))


def expected_return(
    value_db: Any, cost_db: Any, power_db: Any, ahead_db: Any, softness_db: Any
) -> tuple[jax.Array, jax.Array]:
    """The exact mean return of a softened policy, and the place in the last list of the hard one.

    The serving beam is a Markov chain over the shortlists, so nothing need be sampled. It starts at
    place 0. `value_db` and `power_db` are (T, K, copies), `cost_db` is (T, K from, K to, copies),
    and `ahead_db` (K, copies) is what each place is worth after the last step.
    """
    lead_db = value_db[:, None] - cost_db
    policy = jax.nn.softmax(lead_db / softness_db, axis=2)
    reward_db = (policy * (power_db[:, None] - cost_db)).sum(axis=2)

    def back(later_db: jax.Array, step: Any) -> tuple[jax.Array, None]:
        return step[1] + (step[0] * later_db).sum(axis=1), None

    def forth(place: jax.Array, choices: jax.Array) -> tuple[jax.Array, None]:
        return jnp.take_along_axis(choices, place[None], axis=0)[0], None

    return_db = jax.lax.scan(back, ahead_db, (policy, reward_db), reverse=True)[0][0]
    start = jnp.zeros(value_db.shape[-1], int)
    return return_db, jax.lax.scan(forth, start, lead_db.argmax(axis=2))[0]


def _guides(seen: Appraisal, piece: Piece, settings: HandoverSettings) -> jax.Array:
    """The errors of the network's parts. They teach much faster than the return alone."""
    near = 0.1 + jnp.exp((piece.power_db - piece.power_db.max(axis=1, keepdims=True)) / 6)
    power = near * optax.huber_loss(seen.power_db, piece.power_db)
    loss = power.mean()
    for logit, ahead_db, cost in (
        (seen.beam_logit, piece.ahead_db - piece.cell_ahead_db, settings.handover_cost),
        (seen.cell_logit, piece.cell_ahead_db, settings.cell_change_cost),
    ):
        if cost:
            share = jnp.clip(1 + ahead_db / cost, 0, 1)
            loss += 3 * optax.sigmoid_binary_cross_entropy(logit, share).mean()
    under_db = piece.true_power_dbm - piece.true_power_dbm.max(axis=2, keepdims=True)
    all_beams = jnp.square(seen.all_beams - jnp.maximum(under_db / LEVEL_UNIT_DB + 2, -1))
    return loss + 3 * all_beams.mean()


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    graph: Any, settings: HandoverSettings, given: Any, carry: Any, memory: Any, piece: Piece
) -> tuple[Any, jax.Array, jax.Array]:
    """One step of the optimiser. It also returns the memory and the beam after the piece."""
    cells, scale_db, rate, done = given
    before = jnp.concatenate([piece.beams[:1], piece.beams[:-1]])
    before = jnp.where(piece.fresh[:, None], piece.beams[:, :1], before)
    cost_db = change_costs(settings, cells, before[:, :, None], piece.beams[:, None])

    def loss(params: Any) -> tuple[jax.Array, Any]:
        net = nnx.merge(graph, params)

        def remember(memory: jax.Array, step: Any) -> tuple[jax.Array, jax.Array]:
            drive, fresh = step
            memory = recurrent.remember(net, memory * ~fresh[:, None], drive, jnp)
            return memory, memory

        code = recurrent.encode(net, piece.report_dbm, scale_db, jnp)
        last, memories = jax.lax.scan(remember, memory, (net.drive(code), piece.fresh))
        seen = recurrent.appraise(
            net, code, memories, piece.beams, cells[piece.beams], piece.features, jnp
        )
        # As training goes on, the policy hardens and the return takes over from the guides.
        return_db, place = expected_return(
            seen.value_db(settings, jnp), cost_db, piece.power_db, piece.ahead_db[-1], 0.3**done
        )
        guides = 0.15**done * _guides(seen, piece, settings)
        return guides - 0.3 * return_db.mean() / PIECE_STEPS, (last, place)

    params, moments = carry
    grads, (memory, place) = jax.grad(loss, has_aux=True)(params)
    updates, moments = _OPTIMISER.update(grads, moments, params)
    serving = jnp.take_along_axis(piece.beams[-1], place[None], axis=0)[0]
    return (optax.tree.add_scale(params, rate, updates), moments), memory, serving


def _scale_db(power_dbm: np.ndarray) -> np.ndarray:
    """Each beam's mean, and one deviation for all: a beam that never varies has none of its own."""
    sample_dbm = power_dbm[:, ::8].reshape(-1, power_dbm.shape[2]).astype(np.float64)
    deviation_db = max(np.sqrt(sample_dbm.var(axis=0).mean()), 0.1)
    return np.stack(np.broadcast_arrays(sample_dbm.mean(axis=0), deviation_db)).astype(np.float32)


def fit(
    problem: Problem, options: Options, seed: int, checkpoint: PathLike | None
) -> RecurrentAgent:
    task = problem.task
    require_all_beams(RecurrentAgent.name, task)
    if problem.split == "validation":
        raise ValueError('recurrent stops by the validation split; train it on "train" or "all"')
    identity = {"agent": RecurrentAgent.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    fit_split, held_split = problem.held_out
    splits = [fit_split] if fit_split == problem.split else [fit_split, "test"]
    held, samples = with_long_walks(problem, held_split), options.samples
    if problem.finite:
        recorded = sum(len(problem.source.walks(split).rows) for split in splits)
        samples = min(samples, _MOST_PASSES * recorded)
    runs = math.ceil(samples / (_COPIES * _RUN_STEPS))
    # With many beams, fewer batches at a time keep the memory in bounds.
    batches = max(min(runs // _FEWEST_ROUNDS, 2048 // task.beams, _MOST_BATCHES), 1)
    rounds = math.ceil(runs / batches)
    variety = (0.6 if problem.finite else 0.25) if options.variety is None else options.variety

    lessons = Lessons(problem, splits, batches * _COPIES, _RUN_STEPS, variety)
    lessons.draw(np.random.default_rng(derive_seed(seed, "scale")))
    scale_db = _scale_db(lessons.power_dbm)
    shortlister = Shortlister(task.cells, recurrent.SHORTLIST)
    graph, params = nnx.split(Network(task.beams, options.width, seed))

    def learn(carry: Any, index: int) -> Any:
        rng = np.random.default_rng(derive_seed(seed, "round", index))
        lessons.draw(rng)
        serving = np.zeros((batches, _COPIES), np.int64)
        memory = [jax.device_put(np.zeros((_COPIES, options.width), np.float32))] * batches
        pieces = [
            lessons.pieces(slice(i * _COPIES, (i + 1) * _COPIES), shortlister, serving[i], rng)
            for i in range(batches)
        ]
        factors = rise_and_fall(index, rounds, batches * _RUN_STEPS // PIECE_STEPS)
        for update, factor in enumerate(factors):
            i, done = update % batches, index / rounds
            given = shortlister.cells, scale_db, options.learning_rate * factor, done
            carry, memory[i], serving[i] = _update(
                graph, task.settings, given, carry, memory[i], next(pieces[i])
            )
        return carry

    def agent(params: Any, training: Any = None) -> RecurrentAgent:
        layers = {name: Dense(**layer) for name, layer in nnx.to_pure_dict(params).items()}
        return RecurrentAgent(task, training, layers, scale_db)

    def regret(carry: Any) -> float:
        return validation_regret(agent(carry[0]), held, options.validation_samples, seed)

    carry = params, _OPTIMISER.init(params)
    # Made-up walks never repeat, so only a recording can be learned by heart.
    if problem.finite:
        patience = rounds // 2 + 1
        carry, regrets = while_improving(kept, "learning", carry, rounds, learn, regret, patience)
    else:
        carry = kept.iterate("learning", carry, rounds, learn)
        regrets = [regret(carry)]
    return agent(carry[0], {"options": asdict(options), "validation_regret_per_step": regrets})
