// Pure: the next action for a task that has started, from the state of its session.

import type { LogEvent } from "../episode/log-event";
import type { Pane } from "../launch/tmux";
import { formatEvent } from "../presentation/wording";
import { isLive, type ListedSession } from "../registry/list";
import type { Task, TaskReason, TaskRun, TaskState } from "../store/task";
import { MINUTE, SECOND } from "../time";

/** A dialog that another extension answers closes within this time. */
const DIALOG_SETTLE_MS = SECOND;
/** A reopened or prompted session starts its run within this time, if it does so by itself. */
const RUN_START_TIMEOUT_MS = 30 * SECOND;
/** A suspended or hung omp cannot report its own stall. */
const UNRESPONSIVE_TIMEOUT_MS = 30 * MINUTE;
/** These reject the credential, the account or the model, whatever the prompt. */
const BLOCKING_HTTP_STATUSES = [401, 402, 403, 404];
/** Outcomes of a wait that was given up or not taken. */
const BLOCKING_CODES = ["gaveUp", "overLimit", "notWaiting", "credentialNotRenewed"];
const OFFERED_CODES = ["offered", "queueOffered"];
/** Outcomes of a reopened session whose work omp has not continued by itself. */
const UNCONTINUED_CODES = [...OFFERED_CODES, "reopenedUnfinished"];

export type TaskAction =
	/** Starts an attempt at a queued task. */
	| { type: "start" }
	/** Prepares the workspace, and starts or reopens omp unless it runs. */
	| { type: "open" }
	/** Sends `run.message`. */
	| { type: "deliver"; session: ListedSession }
	/** Undoes a start whose prompt has not been sent. */
	| { type: "requeue"; session: ListedSession }
	/** Makes "continue" the next message. */
	| { type: "continue"; outcomeAt: number | null }
	/** Follows omp to another session, as after a plan's approval. */
	| { type: "follow"; session: ListedSession }
	/** Decides on a finished run, from its answer and the check. */
	| { type: "evaluate"; session: ListedSession; outcomeAt: number }
	| { type: "setState"; state: TaskState; reason: TaskReason | null; outcomeAt?: number }
	/** Ends the omp of a finished task. */
	| { type: "close" };

export interface TaskContext {
	now: number;
	task: Task;
	run: TaskRun;
	/** The backlog's. */
	activatedAt: number;
	session: ListedSession | undefined;
	/** The session to which the same omp has moved. */
	nextSession: ListedSession | undefined;
	pane: Pane | undefined;
}

function setState(task: Task, state: TaskState, reason: TaskReason | null, outcomeAt?: number): TaskAction | undefined {
	const isUnchanged = task.state === state && task.reason?.kind === reason?.kind && task.reason?.text === reason?.text;
	return isUnchanged && outcomeAt === undefined ? undefined : { type: "setState", state, reason, outcomeAt };
}

const isBusy = ({ state }: ListedSession): boolean => state === "working" || state === "waiting";

/** Whether the user has reopened a failed or cancelled task's session, and the agent has worked in it since. */
export function isContinuedByUser({ state, run }: Task, session: ListedSession | undefined): boolean {
	if (!session || !run || (state !== "failed" && state !== "cancelled")) return false;
	return isBusy(session) || (session.result?.kind === "finished" && session.result.at !== run.handledOutcomeAt);
}

function isBlockingFailure(event: LogEvent): boolean {
	if (event.code !== "failed") return BLOCKING_CODES.includes(event.code);
	const { kind, status } = event.error;
	return kind === "login" || kind === "spendingCap" || BLOCKING_HTTP_STATUSES.includes(status ?? 0);
}

function describeFailure(event: LogEvent, text: string): string {
	if (event.code !== "failed" || !event.error.detail) return text;
	const { status, detail } = event.error;
	return status ? `HTTP ${status}: ${detail}` : detail;
}

/** Returns the action for the outcome of a run, unless the runner has handled that outcome. */
function decideOutcome({ task, run }: TaskContext, session: ListedSession): TaskAction | undefined {
	const { result } = session;
	if (!result || result.kind === "cut-off" || result.kind === "asking") return undefined;
	const { kind, at, decision, text } = result;
	if (at === run.handledOutcomeAt || UNCONTINUED_CODES.includes(decision.code)) return undefined;
	if (kind === "finished") return { type: "evaluate", session, outcomeAt: at };
	if (kind === "cancelled") return setState(task, "cancelled", { kind: "user", text }, at);
	if (isBlockingFailure(decision)) return setState(task, "asking", { kind: "blocked", text }, at);
	return setState(task, "failed", { kind: "error", text: describeFailure(decision, text) }, at);
}

/** Whether omp left `session` to execute its plan in a new one, and not for the user's /new or /resume. */
function isPlanHandoff({ log, launch }: ListedSession): boolean {
	const lastDialog = log.findLast(({ decision }) => decision.code === "asking")?.decision;
	return (lastDialog?.code === "asking" && lastDialog.what === "plan") || launch?.args.includes("--plan-yolo") === true;
}

function decideWithoutOmp(context: TaskContext): TaskAction | undefined {
	const { task, run, activatedAt, session, nextSession, pane } = context;
	if (session && nextSession && isPlanHandoff(session)) return { type: "follow", session: nextSession };
	const outcomeAction = session && decideOutcome(context, session);
	if (outcomeAction) return outcomeAction;
	if (nextSession) return setState(task, "cancelled", { kind: "user", text: "You moved its omp to another session." });
	if (session?.endedBy === "user") return setState(task, "cancelled", { kind: "user", text: "You ended its omp." });
	if (run.activatedAt !== activatedAt) return { type: "open" };
	// The pane's supervisor is restarting omp.
	if (pane && !pane.dead) return undefined;
	if (session?.log.at(-1)?.decision.code === "crashed") {
		return setState(task, "failed", { kind: "crash", text: "Its omp crashed, and was not reopened." });
	}
	// A shutdown looks the same, so the task is kept for the next `up`.
	if (task.reason?.kind === "question" || task.reason?.kind === "blocked") return undefined;
	return setState(task, "asking", { kind: "stopped", text: "Its omp was stopped with the work unfinished." });
}

/** Decides for a session that is idle with no new outcome. */
function decideIdle({ now, task, run }: TaskContext, session: ListedSession): TaskAction | undefined {
	if (task.state === "asking" && task.reason?.kind !== "dialog" && task.reason?.kind !== "stalled") return undefined;
	const { result, spans } = session;
	const code = result && "decision" in result && result.at !== run.handledOutcomeAt ? result.decision.code : undefined;
	const isOffered = OFFERED_CODES.includes(code ?? "");
	const isOverdue = now - Math.max(run.promptedAt, spans.at(-1)?.from ?? 0) >= RUN_START_TIMEOUT_MS;
	if (!isOffered && !isOverdue) return undefined;
	if (code || run.message.kind !== "continue") return { type: "continue", outcomeAt: result?.at ?? null };
	return setState(task, "asking", { kind: "stopped", text: "Its omp is idle with the work unfinished." });
}

function decideWithOmp(context: TaskContext, session: ListedSession): TaskAction | undefined {
	const { now, task, run, activatedAt } = context;
	const { result, process, updatedAt, stall } = session;
	if (run.activatedAt !== activatedAt) return { type: "open" };
	if (process === "suspended") {
		const isOverdue = now - updatedAt >= UNRESPONSIVE_TIMEOUT_MS && task.state === "running" && !session.wait;
		return isOverdue ? setState(task, "asking", { kind: "stalled", text: "Its omp does not respond." }) : undefined;
	}
	if (result?.kind === "asking") {
		if (now - result.at < DIALOG_SETTLE_MS) return undefined;
		const question = result.decision.code === "asking" && result.decision.what === "question" && result.decision.text;
		return setState(task, "asking", { kind: "dialog", text: question || result.text });
	}
	if (!run.message.isDelivered) return { type: "deliver", session };
	if (stall) return setState(task, "asking", { kind: "stalled", text: formatEvent(stall.entry.decision, now) });
	if (isBusy(session)) return setState(task, "running", null);
	return decideOutcome(context, session) ?? decideIdle(context, session);
}

export function decideTaskAction(context: TaskContext): TaskAction | undefined {
	const { task, run, session, nextSession, pane } = context;
	if (task.state === "running" || task.state === "asking") {
		return session && isLive(session) ? decideWithOmp(context, session) : decideWithoutOmp(context);
	}
	if (isContinuedByUser(task, session)) return setState(task, "running", null);
	const isInUse =
		(nextSession && isLive(nextSession)) || (session && isBusy(session)) || (pane?.isAttached && !pane.dead);
	return run.isClosed || isInUse ? undefined : { type: "close" };
}
