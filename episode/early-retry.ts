// Detects, in a tick's observation, that a block may have ended before its reset.

import { type Block, isModelBlocked, isSameModel } from "../predicate";
import { getRetryPolicy } from "./retry-policy";
import type { AttemptTrigger, Observation, SuccessfulRequest, Wait } from "./state";
import { getBlocks } from "./transition";

/** A subagent's block can be on another model than its parent's, which is then no change of model. */
function getBaselineModel({ attemptedModel, hasSubagents }: Wait, model: Observation["model"]): Observation["model"] {
	return attemptedModel ?? (hasSubagents ? model : undefined);
}

/** Records the credentials and the model that later observations are compared with. */
export function withBaselines(wait: Wait, { credentials = [], model }: Observation): Wait {
	if (wait.knownCredentialIds) return wait;
	const attemptedModel = getBaselineModel(wait, model);
	return { ...wait, attemptedModel, knownCredentialIds: credentials.map(({ credentialId }) => credentialId) };
}

const getProviderCredentials = (block: Block, { credentials = [] }: Observation) =>
	credentials.filter(({ provider }) => provider === block.provider);

function hasUnattemptedModel(wait: Wait, { model }: Observation): boolean {
	const baselineModel = getBaselineModel(wait, model);
	if (!model || (baselineModel && isSameModel(model, baselineModel))) return false;
	return !getBlocks(wait).some(block => isModelBlocked(block, model));
}

function hasNewAvailableCredential(block: Block, { knownCredentialIds }: Wait, observation: Observation): boolean {
	if (block.cause !== "limit" || !knownCredentialIds) return false;
	return getProviderCredentials(block, observation).some(
		({ credentialId, isAvailable }) => isAvailable && !knownCredentialIds.includes(credentialId),
	);
}

/** Whether `block` would have stopped `request`. A shared window can exempt a model, as Codex's does Spark. */
function isSubjectToBlock(request: SuccessfulRequest, block: Block): boolean {
	if (!block.window || !request.windowIds?.length) return isModelBlocked(block, request);
	return isSameModel(block, request) || request.windowIds.includes(block.window);
}

function hasPeerSucceeded(block: Block, { ignorePeersUntil }: Wait, observation: Observation, now: number): boolean {
	const { peerSuccess } = getRetryPolicy(block);
	if (peerSuccess === "ignored") return false;
	const credentials = getProviderCredentials(block, observation);
	// An API key from the environment has no id, and has another quota than a stored credential.
	const isOwnCredential = (id: number | undefined) =>
		peerSuccess === "anyCredential" ||
		credentials.length === 0 ||
		credentials.some(({ credentialId }) => credentialId === id);
	// A timestamp in the future was stored before the clock was set back.
	const isNew = (at: number) => at > ignorePeersUntil && at <= now;
	const { successfulRequests = [] } = observation;
	return successfulRequests.some(
		item => isNew(item.requestedAt) && isSubjectToBlock(item, block) && isOwnCredential(item.credentialId),
	);
}

export function detectEarlyRetryTrigger(
	wait: Wait,
	observation: Observation,
	now: number,
): Exclude<AttemptTrigger, "time"> | undefined {
	const chain = getBlocks(wait);
	if (hasUnattemptedModel(wait, observation)) return "model";
	if (chain.some(block => hasNewAvailableCredential(block, wait, observation))) return "login";
	return chain.some(block => hasPeerSucceeded(block, wait, observation, now)) ? "session" : undefined;
}
