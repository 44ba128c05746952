// The session's open dialogs: relays the user's answer to an approval, and holds messages until it is answered. omp
// treats a message that arrives during an approval as a denial.

import type { ApprovalAnswer } from "../episode/state";
import { SECOND } from "../time";
import type { CommandOutcome } from "./command";
import { type Dialog, isApproval, type OpenDialog } from "./dialog";
import type { Draft } from "./draft";
import type { AgentEvent } from "./events";
import { addLogEntry } from "./log";
import type { AgentId, SessionState } from "./state";

/** After a plan review closes, omp starts the run that executes or refines the plan within this time. */
export const PLAN_RUN_TIMEOUT_MS = 10 * SECOND;

export const listOpenDialogs = ({ dialogs }: SessionState): OpenDialog[] => dialogs.map(({ dialog }) => dialog);

export const hasOpenQuestion = (state: SessionState): boolean =>
	listOpenDialogs(state).some(({ what, subagent }) => what === "question" && subagent === undefined);

/** Returns the kind of dialog because of which no message may be passed to omp, if there is one. */
export function getHoldReason(state: SessionState): Dialog["what"] | undefined {
	// During a run, an unidentified dialog can be an approval that omp has not reported.
	const isHolding = (dialog: Dialog) => isApproval(dialog) || (dialog.what === "dialog" && state.run.status !== "idle");
	return listOpenDialogs(state).find(isHolding)?.what ?? (state.planRunDeadline === undefined ? undefined : "plan");
}

/** Replaces the open dialogs of `agent` with `dialogs`, and logs each new one. */
export function setDialogs(draft: Draft, agent: AgentId, dialogs: Dialog[]): void {
	const { state, context } = draft;
	const isClosed = ({ id, subagent }: OpenDialog) => subagent === agent && !dialogs.some(dialog => dialog.id === id);
	const openDialogs = listOpenDialogs(state);
	draft.update({ dialogs: state.dialogs.filter(({ dialog }) => !isClosed(dialog)) });
	// A message that came first would start a run in plan mode, ahead of the approved plan.
	if (state.run.status !== "active" && openDialogs.some(dialog => dialog.what === "plan" && isClosed(dialog))) {
		draft.update({ planRunDeadline: context.now + PLAN_RUN_TIMEOUT_MS });
	}
	for (const dialog of dialogs) {
		if (openDialogs.some(({ id, subagent }) => id === dialog.id && subagent === agent)) continue;
		const approvalId = isApproval(dialog) ? dialog.id : undefined;
		const entry = addLogEntry(draft, { code: "asking", what: dialog.what, text: dialog.summary, approvalId }, agent);
		draft.update({ dialogs: [...draft.state.dialogs, { entry, dialog: { ...dialog, subagent: agent } }] });
	}
}

/** Passes `answer` to the agent that asked. Returns undefined if the outcome follows in an `approvalAnswered` event. */
export function answerApproval(draft: Draft, commandId: string, answer: ApprovalAnswer): CommandOutcome | undefined {
	const dialog = listOpenDialogs(draft.state).find(dialog => dialog.id === answer.approvalId && isApproval(dialog));
	if (!dialog) return { kind: "approvalClosed" };
	if (!dialog.isAnswerable) return { kind: "notAnswerable" };
	draft.commandAgent(dialog.subagent, { type: "answerApproval", commandId, answer });
	return undefined;
}

export function recordAnswer(
	draft: Draft,
	agent: AgentId,
	{ what, text, isApproved, commandId }: Extract<AgentEvent, { type: "approvalAnswered" }>,
): void {
	addLogEntry(draft, { code: "answered", what, text, isApproved, by: commandId ? "command" : "omp" }, agent);
	if (commandId) draft.emit({ type: "resolveCommand", id: commandId, outcome: { kind: "answered", isApproved } });
}
