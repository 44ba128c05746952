// Shifts an episode's timestamps when the wall clock is set back, so that a wait keeps its duration.

import type { Block } from "../predicate";
import type { EpisodeState, Phase, Transition, Wait } from "./state";
import { createTransition, enterPhase, logEvent } from "./transition";

function shiftBlock(block: Block, byMs: number): Block {
	return { ...block, since: block.since - byMs, resetAt: block.resetAt - byMs };
}

function shiftWait(wait: Wait, byMs: number): Wait {
	const { usagePoll } = wait;
	return {
		...wait,
		block: shiftBlock(wait.block, byMs),
		alternatives: wait.alternatives.map(block => shiftBlock(block, byMs)),
		dueAt: wait.dueAt - byMs,
		lastFailedAt: wait.lastFailedAt - byMs,
		usagePoll: usagePoll.kind === "off" ? usagePoll : { ...usagePoll, nextAt: usagePoll.nextAt - byMs },
	};
}

function shiftPhase(phase: Exclude<Phase, { kind: "idle" }>, byMs: number): Phase {
	if (phase.kind === "confirming") {
		const failures = phase.failures.map(item => ({
			...item,
			at: item.at - byMs,
			requestedAt: item.requestedAt - byMs,
		}));
		return { ...phase, failures, previous: phase.previous && shiftWait(phase.previous, byMs) };
	}
	const wait = shiftWait(phase.wait, byMs);
	if (phase.kind === "attempting") return { ...phase, wait, startedAt: phase.startedAt - byMs };
	if (phase.kind === "deferred") return { ...phase, wait, since: phase.since - byMs };
	// omp's own retry delay follows the wall clock, so `until` is unchanged.
	return { ...phase, wait };
}

export function applyClockRollback(state: EpisodeState, byMs: number): Transition {
	const { phase } = state;
	return phase.kind === "idle"
		? createTransition(state)
		: enterPhase(state, shiftPhase(phase, byMs), logEvent({ code: "clockSetBack" }));
}
