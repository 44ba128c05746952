// Decides which work the user has exempted from the budget. An exemption covers one agent's run, and is not persisted.

import { getPauseBlock } from "../episode/pause";
import type { Draft } from "./draft";
import type { AgentEvent, SessionEvent } from "./events";
import { isSameText, isSent } from "./prompt-queue";
import { getEpisode, hasEpisode, listEpisodes } from "./selectors";
import type { AgentId, BudgetExemption, SessionState } from "./state";

function addExemption(draft: Draft, agent: AgentId, exemption: BudgetExemption): void {
	const { budgetExemptions } = draft.state;
	const merged = { ...budgetExemptions.get(agent), ...exemption };
	draft.update({ budgetExemptions: new Map(budgetExemptions).set(agent, merged) });
}

function removeExemption(draft: Draft, agent: AgentId): void {
	const budgetExemptions = new Map(draft.state.budgetExemptions);
	if (budgetExemptions.delete(agent)) draft.update({ budgetExemptions });
}

/** Records the user's message or resume command. It lifts the reserve only if that already holds `agent`. */
function exemptRun(draft: Draft, agent: AgentId): void {
	const phase = getEpisode(draft.state, agent)?.phase;
	const isHeldByReserve = phase !== undefined && getPauseBlock(phase)?.cause === "reserve";
	const reserve = isHeldByReserve ? "run" : (draft.state.budgetExemptions.get(agent)?.reserve ?? "firstRequest");
	addExemption(draft, agent, { requestedAt: draft.context.now, reserve });
}

function addPendingMessages(draft: Draft, count: number): void {
	const { pendingMessageCount = 0 } = draft.state.budgetExemptions.get(undefined) ?? {};
	if (pendingMessageCount + count < 0) removeExemption(draft, undefined);
	else addExemption(draft, undefined, { pendingMessageCount: pendingMessageCount + count });
}

function handleAgentEvent(draft: Draft, agent: AgentId, event: AgentEvent): void {
	const { state } = draft;
	const isRunOver = event.type === "runEnded" && event.next === "nothing";
	if (isRunOver || event.type === "closed") removeExemption(draft, agent);
	// omp runs a prompt from its own queue within the same run, and that prompt is other work.
	const isFromOmp =
		event.type === "userMessage" &&
		!state.prompts.some(prompt => isSent(prompt) && isSameText(prompt.text, event.text));
	if (isFromOmp) addPendingMessages(draft, -1);
	if (event.type !== "runStarted" || agent !== undefined) return;
	const sentPrompt = state.prompts.find(isSent);
	// omp keeps a run open for its background jobs, so a queued prompt can start before that run has ended.
	if (sentPrompt?.mode === "followUp") removeExemption(draft, agent);
	// A prompt on omp's command line raises no input event.
	const isDirectPrompt = event.isUserPrompt && !sentPrompt && !hasEpisode(state, agent);
	if (isDirectPrompt && !state.budgetExemptions.has(agent))
		addExemption(draft, agent, { reserve: "firstRequest", pendingMessageCount: 1 });
}

/** Runs before `event` is reduced, since that ends the pauses that it reads. */
export function updateBudgetExemptions(draft: Draft, event: SessionEvent): void {
	const { state } = draft;
	const commandType = event.type === "command" && !state.acceptedPromptIds.has(event.id) && event.command.type;
	const isTypedMessage = event.type === "userInput" && event.isMessage;
	if (commandType === "send" || isTypedMessage) exemptRun(draft, undefined);
	if (isTypedMessage) addPendingMessages(draft, 1);
	if (commandType === "resume") for (const { agent } of listEpisodes(state)) exemptRun(draft, agent);
	if (event.type === "agent") handleAgentEvent(draft, event.agent, event.event);
	// A subagent is part of the work that the user asked for after the deadline. The reserve still applies to it.
	const requestedAt = event.type === "subagentStarted" && state.budgetExemptions.get(undefined)?.requestedAt;
	if (requestedAt) addExemption(draft, event.agent, { requestedAt });
}

/** Whether `deadline` has passed, and the user has not asked for the run of `agent` since then. */
export function isPastDeadline(
	state: SessionState,
	agent: AgentId,
	deadline: number | undefined,
	now: number,
): boolean {
	return deadline !== undefined && now >= deadline && (state.budgetExemptions.get(agent)?.requestedAt ?? 0) < deadline;
}

export function isExemptFromReserve(state: SessionState, agent: AgentId, isFirstOfRun: boolean): boolean {
	const phase = getEpisode(state, agent)?.phase;
	if (phase?.kind === "attempting" && phase.trigger === "user") return true;
	const reserve = state.budgetExemptions.get(agent)?.reserve;
	return reserve === "run" || (reserve === "firstRequest" && isFirstOfRun);
}
