// The data that the server sends to the page. Events and times are unformatted, so that the page uses its own time zone.

import type { CurrentAccount } from "../registry/accounts";
import type { TimelineSpan } from "../registry/cut-off";
import type { ListedSession } from "../registry/types";
import type { CommandResult } from "../session/command";
import type { Task } from "../store/task";
import type { TaskDiff } from "../tasks/diff";
import type { Report } from "../tasks/report-view";
import type { BacklogStatus } from "../tasks/status";
import type { Message } from "./transcript";

export type SessionActionName = "resume" | "continue" | "retry" | "reopen" | "cancel" | "dismiss" | "stop";

type CardFields = "id" | "name" | "model" | "state" | "process" | "status" | "result" | "wait" | "queued";

export interface Card extends Pick<ListedSession, CardFields | "log" | "stall"> {
	displayPath: string;
	spans: TimelineSpan[];
	/** The last few messages of a session that has no outcome. */
	messages: Message[];
	/** The last answer of a finished run, as Markdown. Null if the session file does not have it. */
	answer: string | null;
	/** Changes whenever the conversation does. */
	revision: string;
	attachCommand: string | null;
	actions: SessionActionName[];
	canSend: boolean;
}

export interface PageState {
	/** The ids of all cards, in display order. */
	order: string[];
	cards: Card[];
	accounts: CurrentAccount[];
	problems: string[];
	/** Changes whenever a task does. Empty if no task was ever added. */
	backlogStamp: string;
}

/** The response of `GET /api/updates`. */
export interface Update {
	now: number;
	/** Identifies this state. The next request passes it back. */
	cursor: string;
	/** Absent if nothing has changed since the request's cursor. `cards` has only those that have changed. */
	state?: PageState;
}

export interface ActionResult extends CommandResult {
	/** For an action on several sessions, the result of each. */
	sessionResults?: (CommandResult & { name: string })[];
}

export interface RepositoryView {
	id: string;
	name: string;
	displayPath: string;
	/** The names of the sessions that already run there. */
	runningNames: string[];
	/** The names of the sessions there whose omp ended with the work unfinished. */
	stoppedNames: string[];
	/** The configured prompt or goal that has not been sent yet. */
	pendingPrompt?: { kind: "prompt" | "goal"; text: string };
}

/** The periods that the report can cover. The first is the default. */
export const REPORT_PERIODS = [
	{ hours: 24, label: "24 hours" },
	{ hours: 72, label: "3 days" },
	{ hours: 336, label: "14 days" },
] as const;

export interface ReportView {
	report: Report;
	backlogs: BacklogStatus[];
}

export interface TaskDetail extends Pick<Task, "prompt" | "check"> {
	diff: TaskDiff | null;
	/** Empty if there is nothing to merge. */
	mergeCommands: string[];
}

/** How long the server holds a request for an update while nothing changes. */
export const LONG_POLL_TIMEOUT_MS = 4000;
