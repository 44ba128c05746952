// The `awaitingCredential` phase: no request is sent until a credential of the provider is renewed or added.

import { isRetryable } from "../predicate";
import { createCredentialEvent } from "./credential";
import { handleResumeRequest, startAttemptOrDefer } from "./deferred";
import { reduceIdle } from "./idle";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Observation, PhaseOf, Transition, Wait } from "./state";
import { abortEpisode, createTransition, logEvent, prependEffects } from "./transition";

function handleTick(state: EpisodeState, wait: Wait, observation: Observation, context: EpisodeContext): Transition {
	const { block, rejectedFingerprints = [], dueAt } = wait;
	if (context.now >= block.resetAt) {
		// An active run may still succeed, and the prompt queue then follows it.
		if (observation.isRunning) return createTransition(state);
		return abortEpisode(state, logEvent({ code: "credentialNotRenewed", provider: block.provider }));
	}
	const isRenewed = observation.credentials?.some(
		({ fingerprint }) => fingerprint !== undefined && !rejectedFingerprints.includes(fingerprint),
	);
	if (!isRenewed || context.now < dueAt) return createTransition(state);
	const attempt = startAttemptOrDefer(state, wait, "login", observation, context);
	return prependEffects([logEvent({ code: "wayClear", by: "login" })], attempt);
}

export function reduceAwaitingCredential(
	state: EpisodeState,
	{ wait }: PhaseOf<"awaitingCredential">,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	if (event.type === "tick") return handleTick(state, wait, event.observation, context);
	if (event.type === "resumeNow") return handleResumeRequest(state, context);
	// A background job's run has replaced the outcome, which the same event restores.
	if (event.type === "failed" && !event.byUser && !event.failures.some(isRetryable))
		return createTransition(state, logEvent(createCredentialEvent(wait.block)));
	// Any other failure starts a new episode, which replaces this one.
	return reduceIdle(state, event, context);
}
