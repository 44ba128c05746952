// Gathers the observations for one tick: the user, omp, the credentials and the other sessions.

import type { Observation, Phase } from "../episode/state";
import { getBlocks, getWait } from "../episode/transition";
import type { ModelRef } from "../predicate";
import { isPastDeadline } from "../session/budget";
import { isWaiting, listEpisodes } from "../session/selectors";
import type { AgentId, SessionState } from "../session/state";
import { readSuccessfulRequests } from "../store/successful-requests";
import type { AgentAdapter } from "./agent/adapter";
import { getScheduledTimes } from "./omp/agent-session";
import { getHostStoreDirectory, type Host, runOrLogError } from "./omp/host";
import { listCredentials } from "./omp/usage";
import type { Keyboard } from "./ui/keyboard";

/** Returns a function that observes the provider for a phase. It reads each model's credentials once. */
function createProviderObserver(host: Host, state: SessionState): (phase: Phase) => Partial<Observation> {
	const successfulRequests = isWaiting(state) ? readSuccessfulRequests(getHostStoreDirectory(host)) : [];
	const credentialsByModel = new Map<string, Observation["credentials"]>();
	const getCredentials = (target: ModelRef) => {
		const key = `${target.provider}/${target.model}`;
		if (!credentialsByModel.has(key)) {
			credentialsByModel.set(
				key,
				runOrLogError(host, "list the credentials", () => listCredentials(host, target)),
			);
		}
		return credentialsByModel.get(key) ?? [];
	};
	return phase => {
		const wait = getWait(phase);
		return { successfulRequests, credentials: wait && getBlocks(wait).flatMap(getCredentials) };
	};
}

function observeMainAgent(host: Host, adapter: AgentAdapter, keyboard: Keyboard, phase: Phase): Observation {
	const { ctx } = host;
	const { model } = ctx;
	const isBusy = adapter.resumer.isBusy() || adapter.dialogs.isOpen;
	const activity = { isBusy, isRunning: isBusy || !ctx.isIdle() };
	if (phase.kind === "idle") return activity;
	return {
		...activity,
		isLoggedOut: phase.kind === "attempting" && model !== undefined && !ctx.modelRegistry.hasConfiguredAuth(model),
		isInEditor: keyboard.isInEditor(),
		lastKeyAt: keyboard.lastKeyAt,
		submittedAt: keyboard.submittedAt,
		scheduledAt: runOrLogError(host, "list the scheduled prompts", () => getScheduledTimes(host)),
		model: model && { provider: model.provider, model: model.id },
	};
}

export function observeAgents(
	host: Host,
	adapter: AgentAdapter,
	keyboard: Keyboard,
	state: SessionState,
	readDeadline: () => number | undefined,
): Map<AgentId, Observation> {
	const observeProvider = createProviderObserver(host, state);
	const { phase: mainPhase } = state.episode;
	const main = { ...observeProvider(mainPhase), ...observeMainAgent(host, adapter, keyboard, mainPhase) };
	const observations = new Map<AgentId, Observation>([[undefined, main]]);
	for (const { agent, phase } of listEpisodes(state)) {
		// A subagent is held at its request gate, where nothing can defer an attempt.
		if (agent !== undefined) observations.set(agent, { ...observeProvider(phase), isBusy: false, isRunning: true });
	}
	const deadline = listEpisodes(state).length > 0 ? readDeadline() : undefined;
	for (const [agent, observation] of observations) {
		observation.isPastDeadline = isPastDeadline(state, agent, deadline, Date.now());
	}
	return observations;
}
