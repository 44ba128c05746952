// The `attempting` phase. The provider's response ends the episode, or returns it to waiting.

import type { Failure } from "../predicate";
import { MINUTE, SECOND } from "../time";
import { handleFailedAttempt } from "./failed-attempt";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Observation, PhaseOf, Transition, Wait } from "./state";
import { createTransition } from "./transition";

type Attempting = PhaseOf<"attempting">;

/** omp raises no event when a prompt fails before its run starts, such as on a token refresh while offline. */
const RUN_START_TIMEOUT_MS = 5 * SECOND;
/** How long other sessions' requests are ignored after one triggered an attempt that failed. */
const IGNORE_PEERS_DURATION_MS = 15 * MINUTE;

function createStartFailure({ wait, startedAt }: Attempting, observation: Observation, now: number): Failure {
	const { provider, model } = wait.block;
	const kind = observation.isLoggedOut ? "credential" : "transient";
	const fingerprints = observation.credentials?.flatMap(({ fingerprint }) => fingerprint ?? []);
	return { provider, model, kind, fingerprints, detail: "omp did not start the turn", requestedAt: startedAt, at: now };
}

function withPeerCooldown({ wait, trigger }: Attempting, now: number): Wait {
	return trigger === "session" ? { ...wait, ignorePeersUntil: now + IGNORE_PEERS_DURATION_MS } : wait;
}

export function reduceAttempting(
	state: EpisodeState,
	phase: Attempting,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	const { now } = context;
	switch (event.type) {
		case "failed":
		case "ompRetryScheduled":
			return handleFailedAttempt(state, withPeerCooldown(phase, now), event, context);
		case "tick": {
			if (event.observation.isRunning || now - phase.startedAt < RUN_START_TIMEOUT_MS) return createTransition(state);
			const failures = [createStartFailure(phase, event.observation, now)];
			return handleFailedAttempt(
				state,
				withPeerCooldown(phase, now),
				{ type: "failed", failures, byUser: false },
				context,
			);
		}
		default:
			return createTransition(state);
	}
}
