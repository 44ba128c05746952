// The inputs and outputs of `reduceSession`. All of them are plain data, since a subagent can be on another thread.

import type { NotificationKind } from "../episode/event-traits";
import type { LogEntry, LogEvent } from "../episode/log-event";
import type { AgentCommand, EpisodeEffect, EpisodeEvent, Observation, RestoreMode } from "../episode/state";
import type { Block } from "../predicate";
import type { Settings } from "../settings";
import type { CommandOutcome, SessionCommand } from "./command";
import type { Dialog } from "./dialog";
import type { AgentId, Prompt, SessionSnapshot, Step, ToolStep } from "./state";

type EpisodeEventOf<Type extends EpisodeEvent["type"]> = Extract<EpisodeEvent, { type: Type }>;

/** What an agent's adapter observes in omp. */
export type AgentEvent =
	| EpisodeEventOf<"failed" | "ompRetryScheduled" | "requestSucceeded" | "interrupted" | "cannotHold">
	/** `prompt` is the start of the text that started the run, if there is one. */
	| { type: "runStarted"; isUserPrompt: boolean; prompt?: string }
	/** A message from the user is now in the conversation. `text` can contain `WILDCARD`. */
	| { type: "userMessage"; text: string }
	/** The provider has sent a success status. An error can still follow in the stream. */
	| { type: "responseStarted" }
	/** `responseText` is undefined if the run ended on an error or an abort. `next` is what omp does by itself. */
	| { type: "runEnded"; responseText?: string; isIncomplete: boolean; next: "nothing" | "awaitJobs" | "continue" }
	/** `failures` counts the consecutive tool calls that have failed, if the last one did. */
	| { type: "progress"; step: Step; hasOutput: boolean; failures?: { count: number; last: ToolStep } }
	/** All of the agent's open dialogs, oldest first. */
	| { type: "dialogsChanged"; dialogs: Dialog[] }
	/** `commandId` is undefined if the answer was given in omp. */
	| { type: "approvalAnswered"; what: "approval" | "plan"; text?: string; isApproved: boolean; commandId?: string }
	/** The approval had closed or changed when the command's answer arrived. */
	| { type: "answerRejected"; commandId: string }
	/** An abort has removed these texts from omp's own queue. */
	| { type: "ompQueueCleared"; texts: string[] }
	| { type: "closed" };

/** What an earlier process left of a session. */
export interface StoredSession {
	snapshot: SessionSnapshot;
	/** The prompts that are neither in the conversation nor reported as dropped. Those sent to omp have mode `steer`. */
	prompts: Prompt[];
	acceptedPromptIds: string[];
	/** Those of `prompts` that were queued on another branch of the conversation. */
	otherBranchPromptIds: string[];
	/** The texts that were only in omp's own queue, which is not persisted. */
	lostTexts: string[];
	log: LogEntry[];
	lastOutcome?: LogEntry;
	/** The session was cancelled while no omp had it open. */
	isCancelled: boolean;
	/** That process ended during a run or a wait, and not at the user's request. */
	wasCutOff: boolean;
	/** The conversation is empty, or ends with a complete response. */
	isLastRunComplete: boolean;
}

export type SessionEvent =
	| { type: "opened"; sessionId: string; stored: StoredSession; restoreMode: RestoreMode; isDisabledByFlag: boolean }
	| { type: "cleared" }
	| { type: "subagentStarted"; agent: string }
	| { type: "agent"; agent: AgentId; event: AgentEvent }
	/** The result of an episode's effect, or a pause before the agent's next request. */
	| { type: "episode"; agent: AgentId; event: EpisodeEventOf<"usageConfirmed" | "usagePolled" | "pause"> }
	/** `observations` has an entry for the main agent and for each subagent that waits. */
	| { type: "tick"; observations: ReadonlyMap<AgentId, Observation>; isUserAway: boolean }
	| EpisodeEventOf<"clockRolledBack">
	/** The user has submitted input in omp: a message, or else a command. */
	| { type: "userInput"; isMessage: boolean }
	/** The main agent's response is now in the session file. */
	| { type: "responseStored" }
	| { type: "command"; id: string; command: SessionCommand }
	| { type: "commandTimedOut"; id: string }
	| { type: "responseSettled" }
	/** omp refused the prompt. */
	| { type: "promptRejected"; id: string; error: string }
	| { type: "promptNotSaved"; id: string }
	/** Another omp process has continued this session. `commandId` is the command whose effects were discarded. */
	| { type: "takenOver"; commandId?: string }
	/** An event from outside the reducer that belongs in the log. */
	| { type: "logged"; event: LogEvent; block?: Block }
	/** With `isExpected`, the user asked for the exit or is told of it by other means. */
	| { type: "closing"; isExpected: boolean; isUserAway: boolean };

/** A change to the prompt queue, by prompt id. */
export interface PromptChanges {
	added: Prompt[];
	sent: string[];
	removed: string[];
}

export interface Notification {
	kind: NotificationKind;
	entry: LogEntry;
	/** All sessions behind this block share one notification. */
	block?: Block;
}

export type SessionEffect =
	/**
	 * Always the first effect. The others are discarded if another omp has taken the session over, or if the prompt
	 * `requiredPromptId` cannot be saved.
	 */
	| { type: "save"; snapshot?: SessionSnapshot; prompts?: PromptChanges; requiredPromptId?: string }
	/** `entry` is as the log has it. `event` is the same with no text truncated, for the toast. */
	| { type: "log"; entry: LogEntry; event: LogEvent }
	| { type: "notify"; notification: Notification }
	| { type: "agentCommand"; agent: AgentId; command: AgentCommand }
	| { type: "readUsage"; agent: AgentId; request: Extract<EpisodeEffect, { type: "confirm" | "pollUsage" }> }
	| { type: "sendPrompt"; prompt: Prompt }
	| { type: "resolveCommand"; id: string; outcome: CommandOutcome }
	| { type: "schedule"; delayMs: number; event: SessionEvent };

export interface SessionContext {
	now: number;
	/** Before the session's own overrides. */
	settings: Settings;
	/** omp runs with `-p` or `--mode json`. */
	isHeadless: boolean;
}
