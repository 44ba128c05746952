// A dialog in which an agent waits for the user, as plain data. Its content stays in memory: a record has one line of it.

import type { LogEventOf } from "../episode/log-event";

export interface DialogOption {
	label: string;
	isDefault: boolean;
}

/** A part of a dialog's content. All strings are plain text. */
export type DialogBlock =
	| { kind: "heading" | "text"; text: string }
	/** Preformatted text, such as one argument of a tool call. */
	| { kind: "code"; label?: string; text: string }
	| { kind: "choice"; isMultiple: boolean; options: DialogOption[] }
	| { kind: "input"; label: string; defaultValue: string };

export interface Dialog {
	/** Unique to this dialog and its content. */
	id: string;
	what: LogEventOf<"asking">["what"];
	/** One line, for the log. */
	summary?: string;
	/** The whole tool call, plan or question. */
	blocks: DialogBlock[];
	/** Whether `approve` and `deny` can answer it. */
	isAnswerable: boolean;
}

export interface OpenDialog extends Dialog {
	/** The id of the subagent that it belongs to, or undefined for the main agent. */
	subagent?: string;
}

export const isApproval = ({ what }: Pick<Dialog, "what">): boolean => what === "approval" || what === "plan";
