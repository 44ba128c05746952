// Retries a run that ended on an empty or truncated response. Each attempt is billed, so their number is limited.

import { createBackoffBlock, type Failure } from "../predicate";
import { RETRY_POLICIES } from "./retry-policy";
import { startWait } from "./schedule";
import type { EpisodeContext, EpisodeState, Transition, Wait } from "./state";
import { failEpisode } from "./transition";

/** `previous` is the wait whose attempt got this response, if any. */
export function retryIncompleteResponse(
	state: EpisodeState,
	failure: Failure,
	context: EpisodeContext,
	previous?: Wait,
): Transition {
	const cause = failure.kind === "truncation" ? "truncation" : "emptyResponse";
	const emptyResponseCount = cause === "emptyResponse" ? (previous?.emptyResponseCount ?? 0) + 1 : undefined;
	// A truncated response is also a success, which ends the wait, so the episode's state holds that count.
	const failureCount = emptyResponseCount ?? state.truncationCount ?? 1;
	if (failureCount > RETRY_POLICIES[cause].maximumAttempts) return failEpisode(state, failure);
	const block = createBackoffBlock(cause, failure, failureCount);
	return startWait(
		state,
		{ blocks: [block], retryOwner: { kind: "extension" }, previous, emptyResponseCount },
		context,
	);
}
