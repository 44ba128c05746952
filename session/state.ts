// The state of one main session with its subagents. Only `reduceSession` changes it.

import type { LogEntry } from "../episode/log-event";
import { type EpisodeSnapshot, type EpisodeState, INITIAL_EPISODE } from "../episode/state";
import type { OpenDialog } from "./dialog";

/** A subagent's id, or undefined for the main agent. */
export type AgentId = string | undefined;

export interface Prompt {
	id: string;
	text: string;
	/** A `steer` prompt joins the current run. A `followUp` prompt starts its own run after the work ahead of it. */
	mode: "steer" | "followUp";
	/** `text` becomes the objective of omp's goal mode just before it is sent. */
	isGoal?: boolean;
	/** A `steer` prompt that is sent as soon as the open approvals have been answered. Not persisted. */
	isHeld?: boolean;
	/** An earlier process did not run the prompt, so only a `resume` command makes it due. */
	isOffered?: boolean;
	/** When the prompt was passed to omp. Undefined while it is only in the prompt queue. */
	sentAt?: number;
}

/** The main agent's run. With `awaitingJobs` it has responded, and omp keeps it open for its background jobs. */
export type Run = { status: "idle" | "active" } | { status: "awaitingJobs"; responseText: string };

export interface Subagent {
	episode: EpisodeState;
	isRunning: boolean;
	/** The session that started it. A background subagent outlives a switch of session. */
	sessionId: string;
}

export interface ToolStep {
	kind: "tool";
	/** The tool's name, and the start of the call's command or path. */
	text: string;
}

/** What an agent is waiting for. */
export type Step = ToolStep | { kind: "response" | "retryDelay" };

export interface AgentProgress {
	step: Step;
	/** The number of consecutive tool calls that have failed. */
	failedCallCount: number;
	/** `Progress.elapsedMs` at the first of them. */
	failingSinceMs?: number;
}

export interface Progress {
	/** The time for which output has been expected, summed over ticks. */
	elapsedMs: number;
	lastTickAt?: number;
	/** `elapsedMs` at the last output of any agent. */
	lastOutputMs: number;
	agents: ReadonlyMap<AgentId, AgentProgress>;
	/** `since` is when the run last progressed. */
	stall?: { entry: LogEntry; since: number };
}

/** A `resume` or `send` command whose result depends on the provider's next response. */
export interface PendingCommand {
	id: string;
	type: "resume" | "send";
	/** The provider has sent a success status, and no error has followed it so far. */
	isAccepted: boolean;
}

/** How far one agent's run is exempt from the budget. */
export interface BudgetExemption {
	/** When the user last asked for the run. A deadline before this time does not pause it. */
	requestedAt?: number;
	/** The requests that `weeklyReservePercent` does not pause. */
	reserve?: "firstRequest" | "run";
	/** The messages typed in omp that are not yet in the conversation. Any further one comes from omp's own queue. */
	pendingMessageCount?: number;
}

export interface SessionState {
	/** Empty until the first session is opened. */
	sessionId: string;
	/** The main agent's episode. */
	episode: EpisodeState;
	subagents: ReadonlyMap<string, Subagent>;
	/** The subagents that were waiting when an earlier process ended. The main agent's resume names them. */
	interruptedSubagentIds: readonly string[];
	run: Run;
	progress: Progress;
	/** Whether any request of the main agent has succeeded since omp started. */
	hasSucceeded: boolean;

	/** The prompt queue, oldest first. A prompt stays until it is in the conversation or is reported as dropped. */
	prompts: readonly Prompt[];
	/** The ids of all prompts that this session has accepted, so that a repeated command adds none. */
	acceptedPromptIds: ReadonlySet<string>;
	/** Whether the work ahead of the prompt queue has finished. */
	precedingWork: { kind: "unfinished" } | { kind: "finished"; sendAt: number };

	/**
	 * `waits`: no failure starts a wait until the user sends a message or a request succeeds. `runs`: any run that the
	 * user did not start is aborted too, because omp passes a cancelled subagent's error to its parent.
	 */
	cancellation: "none" | "waits" | "runs";
	/** For each usage window's id, the time until which it causes no pause, in any agent. */
	pauseOverrides: Readonly<Record<string, number>>;
	budgetExemptions: ReadonlyMap<AgentId, BudgetExemption>;
	/** Set by `/auto-resume on|off`. It outranks the `enabled` setting. */
	enabledOverride?: boolean;
	/** Set by `--no-auto-resume`, which outranks both and is not persisted. */
	isDisabledByFlag: boolean;

	log: readonly LogEntry[];
	/** How the main agent's last run ended. */
	lastOutcome?: LogEntry;
	/** The open dialogs, oldest first, each with its `asking` entry. */
	dialogs: readonly { dialog: OpenDialog; entry: LogEntry }[];
	/** Set from the end of a plan review until the run that follows it starts, or until this time. */
	planRunDeadline?: number;
	/** The dialogs, outcomes and stalls whose notification has been sent. */
	notifiedEntries: readonly LogEntry[];
	/** Whether the current work has been resumed since the user's last message. */
	hasResumed: boolean;
	pendingCommands: readonly PendingCommand[];
}

/** The part of the state that is persisted as a whole. Prompts and log entries are persisted one by one. */
export interface SessionSnapshot extends EpisodeSnapshot {
	isCancelled: boolean;
	pauseOverrides: SessionState["pauseOverrides"];
	/** The subagents whose work is unfinished behind `wait`. */
	subagentIds?: string[];
	offeredPromptIds?: string[];
	enabledOverride?: boolean;
}

export const INITIAL_PROGRESS: Progress = { elapsedMs: 0, lastOutputMs: 0, agents: new Map() };

export const INITIAL_SESSION: SessionState = {
	sessionId: "",
	episode: INITIAL_EPISODE,
	subagents: new Map(),
	interruptedSubagentIds: [],
	run: { status: "idle" },
	progress: INITIAL_PROGRESS,
	hasSucceeded: false,
	prompts: [],
	acceptedPromptIds: new Set(),
	precedingWork: { kind: "unfinished" },
	cancellation: "none",
	pauseOverrides: {},
	budgetExemptions: new Map(),
	isDisabledByFlag: false,
	log: [],
	dialogs: [],
	notifiedEntries: [],
	hasResumed: false,
	pendingCommands: [],
};
