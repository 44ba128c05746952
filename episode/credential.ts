// Starts the wait for a credential that no longer works. The run has failed, and only a changed credential retries it.

import { getBackoffDelay } from "../backoff";
import { type Block, createBlock, type Failure } from "../predicate";
import { HOUR } from "../time";
import { type LogEvent, STORED_ERROR_KINDS } from "./log-event";
import type { FailureEvent } from "./next-attempt";
import { CREDENTIAL_WAIT_MS, RETRY_POLICIES } from "./retry-policy";
import { createWait, hasReachedMaxResumes } from "./schedule";
import type { EpisodeContext, EpisodeState, Transition, Wait } from "./state";
import { enterPhase, failEpisode, logEvent } from "./transition";

/** The block's `resetAt` is the deadline for a renewal. */
function createCredentialBlock(failure: Failure, { settings }: EpisodeContext): Block {
	const deadline = failure.at + Math.min(CREDENTIAL_WAIT_MS, settings.maxWaitHours * HOUR);
	const block = createBlock({ at: deadline, basis: "latest" }, failure, failure.at, []);
	return { ...block, cause: "credential", label: failure.provider };
}

export function createCredentialEvent({ provider, resetAt }: Block): LogEvent {
	return { code: "failed", error: { kind: STORED_ERROR_KINDS.credential, provider }, waitsUntil: resetAt };
}

/**
 * A single-run agent does not wait, because its caller would get no error for a day. If `previous` waited for a
 * credential too, its deadline stays, unless the user started this run.
 */
export function startCredentialWait(
	state: EpisodeState,
	failure: Failure,
	event: FailureEvent,
	context: EpisodeContext,
	previous?: Wait,
): Transition {
	const { now, settings } = context;
	if (event.type !== "failed" || event.isSingleRun || !settings.enabled || hasReachedMaxResumes(state, context)) {
		return failEpisode(state, failure);
	}
	const isRepeat =
		previous?.block.cause === "credential" && previous.block.provider === failure.provider && !event.byUser;
	const block = isRepeat ? previous.block : createCredentialBlock(failure, context);
	const failedAttempts = isRepeat ? previous.failedAttempts + 1 : 0;
	const dueAt = now + (isRepeat ? getBackoffDelay(RETRY_POLICIES.credential.backoff, failedAttempts) : 0);
	const wait = {
		...createWait({ blocks: [block] }, context),
		failedAttempts,
		dueAt,
		rejectedFingerprints: failure.fingerprints,
	};

	return enterPhase(state, { kind: "awaitingCredential", wait }, logEvent(createCredentialEvent(block)));
}
