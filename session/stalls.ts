// Stall detection: a run that has had no model or tool output for `stallMinutes`, or only failing tool calls.

import type { LogEventOf } from "../episode/log-event";
import { MINUTE, SECOND } from "../time";
import type { Draft } from "./draft";
import type { AgentEvent } from "./events";
import { addLogEntry } from "./log";
import { hasRunningAgent, listActivePhases } from "./selectors";
import { type AgentId, type AgentProgress, INITIAL_PROGRESS, type Progress, type SessionState } from "./state";

type StallCause = Omit<LogEventOf<"stalled">, "code" | "minutes">;

/** Maximum ms that one tick adds to `elapsedMs`, so that a system suspend or a stopped process causes no stall. */
const MAX_TICK_INCREMENT_MS = 2 * SECOND;
/** Fewer consecutive failures are no pattern, however long the calls took. */
const MIN_FAILED_CALL_COUNT = 3;

/** Whether output is expected now. It is not during a dialog, or during a wait other than its attempt. */
function isOutputExpected(state: SessionState): boolean {
	const isAnyAgentWaiting = listActivePhases(state).some(({ kind }) => kind !== "attempting");
	return hasRunningAgent(state) && state.dialogs.length === 0 && !isAnyAgentWaiting;
}

function updateProgress(draft: Draft, changes: Partial<Progress>): void {
	draft.update({ progress: { ...draft.state.progress, ...changes } });
}

function markStalled(draft: Draft, cause: StallCause, sinceMs: number): void {
	const { now, settings } = draft.context;
	const { stall, elapsedMs } = draft.state.progress;
	if (stall || settings.stallMinutes === 0 || elapsedMs - sinceMs < settings.stallMinutes * MINUTE) return;
	addLogEntry(draft, { code: "stalled", minutes: settings.stallMinutes, ...cause });
	const entry = draft.state.log.at(-1);
	if (entry) updateProgress(draft, { stall: { entry, since: now - (elapsedMs - sinceMs) } });
}

function clearStall(draft: Draft): void {
	if (!draft.state.progress.stall) return;
	updateProgress(draft, { stall: undefined });
	addLogEntry(draft, { code: "progressed" });
}

function describeStep(agent: AgentId, { step }: AgentProgress): StallCause {
	const cause: StallCause = step.kind === "tool" ? { on: "tool", text: step.text } : { on: "response" };
	return { ...cause, inSubagent: agent !== undefined };
}

/** A parent waits for its subagents, so the newest one that is running is what holds the work up. */
function findSilenceCause({ progress, subagents, run }: SessionState): StallCause {
	const agent = [...subagents].findLast(([, { isRunning }]) => isRunning)?.[0];
	if (agent === undefined && run.status === "awaitingJobs") return { on: "jobs" };
	const agentProgress = progress.agents.get(agent);
	return agentProgress ? describeStep(agent, agentProgress) : { on: "response", inSubagent: agent !== undefined };
}

export function recordProgress(draft: Draft, agent: AgentId, event: Extract<AgentEvent, { type: "progress" }>): void {
	const { agents, elapsedMs, lastOutputMs, stall } = draft.state.progress;
	const { step, hasOutput, failures } = event;
	const previous = agents.get(agent);
	const failingSinceMs = failures && (previous?.failingSinceMs ?? elapsedMs);
	const nextAgents = new Map(agents).set(agent, { step, failingSinceMs, failedCallCount: failures?.count ?? 0 });
	updateProgress(draft, { agents: nextAgents, lastOutputMs: hasOutput ? elapsedMs : lastOutputMs });

	// Checked only as a call fails, so that a long command that follows some failures is no stall.
	const hasNewFailure = failures !== undefined && failures.count > (previous?.failedCallCount ?? 0);
	if (hasNewFailure && failures.count >= MIN_FAILED_CALL_COUNT && failingSinceMs !== undefined) {
		const { text } = failures.last;
		markStalled(draft, { on: "failures", text, inSubagent: agent !== undefined }, failingSinceMs);
	}
	const isFailureStall = stall?.entry.decision.code === "stalled" && stall.entry.decision.on === "failures";
	const isStillFailing = nextAgents.values().some(({ failedCallCount }) => failedCallCount >= MIN_FAILED_CALL_COUNT);
	if (isFailureStall ? !isStillFailing : stall && hasOutput) clearStall(draft);
}

/** Discards what is known of agents that do not run, and all of it once no output is expected. */
export function reconcileProgress(draft: Draft): void {
	const { progress, subagents } = draft.state;
	if (progress === INITIAL_PROGRESS) return;
	if (!isOutputExpected(draft.state)) {
		// An open tool call outlasts its approval dialog.
		const agents = [...progress.agents].map(([agent, { step }]) => [agent, { step, failedCallCount: 0 }] as const);
		if (!hasRunningAgent(draft.state)) draft.update({ progress: INITIAL_PROGRESS });
		else if (progress.lastTickAt !== undefined)
			draft.update({ progress: { ...INITIAL_PROGRESS, agents: new Map(agents) } });
		return;
	}
	const running = [...progress.agents].filter(([agent]) => agent === undefined || subagents.get(agent)?.isRunning);
	if (running.length < progress.agents.size) updateProgress(draft, { agents: new Map(running) });
}

export function detectStall(draft: Draft): void {
	const { state, context } = draft;
	if (!isOutputExpected(state)) return;
	const { agents, elapsedMs, lastTickAt = context.now, lastOutputMs } = state.progress;
	// omp's delay before a retry is a wait too, but the silent requests around it add up.
	const isRetryDelay = agents.values().some(({ step }) => step.kind === "retryDelay");
	const incrementMs = isRetryDelay ? 0 : Math.min(Math.max(context.now - lastTickAt, 0), MAX_TICK_INCREMENT_MS);
	updateProgress(draft, { elapsedMs: elapsedMs + incrementMs, lastTickAt: context.now });
	markStalled(draft, findSilenceCause(state), lastOutputMs);
}
