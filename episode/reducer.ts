// Pure: (state, event, context) -> (state, effects). The only place where an episode's state changes.

import { reduceAttempting } from "./attempting";
import { reduceAwaitingCredential } from "./awaiting-credential";
import { applyClockRollback } from "./clock-rollback";
import { reduceConfirming } from "./confirming";
import { reduceDeferred } from "./deferred";
import { handlePause, reduceIdle } from "./idle";
import { reduceOmpWaiting } from "./omp-waiting";
import { reduceOffered, restoreEpisode } from "./restore";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Transition } from "./state";
import { abandonEpisode, cancelEpisode, handleInterrupt, handleSuccess } from "./termination";
import { abortEpisode, createTransition, isBudgetPause, logEvent } from "./transition";
import { reduceWaiting } from "./waiting";

function reducePhase(state: EpisodeState, event: EpisodeEvent, context: EpisodeContext): Transition {
	const { phase } = state;
	switch (phase.kind) {
		case "idle":
			return reduceIdle(state, event, context);
		case "confirming":
			return reduceConfirming(state, phase, event, context);
		case "waiting":
			return reduceWaiting(state, phase, event, context);
		case "ompWaiting":
			return reduceOmpWaiting(state, phase, event, context);
		case "deferred":
		case "deferralTimedOut":
			return reduceDeferred(state, phase, event, context);
		case "attempting":
			return reduceAttempting(state, phase, event, context);
		case "offered":
			return reduceOffered(state, event, context);
		case "awaitingCredential":
			return reduceAwaitingCredential(state, phase, event, context);
	}
}

/** Handles the events that mean the same in every phase, and passes the others to the current phase. */
export function reduceEpisode(state: EpisodeState, event: EpisodeEvent, context: EpisodeContext): Transition {
	switch (event.type) {
		case "opened":
			return restoreEpisode(event, context);
		case "requestSucceeded":
			return handleSuccess(state, event, context.now);
		case "userMessage":
			return createTransition({ ...state, resumes: 0, truncationCount: undefined, lastLimitResume: undefined });
		case "cancel":
			return cancelEpisode(state, event.by);
		case "interrupted":
			return handleInterrupt(state, context);
		case "abandoned":
			return abandonEpisode(state, event.by);
		case "cannotHold":
			return state.phase.kind === "idle"
				? createTransition(state)
				: abortEpisode(state, logEvent({ code: "cannotHold" }));
		case "pause":
			// The budget also holds an attempt, so its pause replaces any other wait.
			return isBudgetPause(event.block) ? handlePause(state, event.block, context) : reducePhase(state, event, context);
		case "clockRolledBack":
			return applyClockRollback(state, event.byMs);
		default:
			return reducePhase(state, event, context);
	}
}
