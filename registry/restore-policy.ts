// Decides whether a session can be reopened, with which flags, and whether its work continues automatically. Pure.

import type { Launch, SessionRecord } from "../store/record";
import { getFlagName } from "../text";
import { DAY } from "../time";

export const UNTRUSTED = "--untrusted-project";
const APPROVAL_MODE = "--approval-mode";
/** These flags override --approval-mode in any position. */
const FORCE_YOLO = ["--yolo", "--auto-approve"];
const TOOLS = "--tools";
const MAX_OVERDUE_MS = DAY;

const areArgsEqual = (a: string[], b: string[]): boolean => JSON.stringify(a) === JSON.stringify(b);

function isApprovalArg(arg: string, index: number, args: string[]): boolean {
	return [APPROVAL_MODE, ...FORCE_YOLO].includes(getFlagName(arg)) || args[index - 1] === APPROVAL_MODE;
}

function withApprovalMode(args: string[], mode: string | null): string[] {
	const others = args.filter((arg, index) => !isApprovalArg(arg, index, args));
	// Where no flag chose yolo, omp's settings did, and the user may have narrowed them since.
	const isLeftToSettings = mode === "yolo" && others.length === args.length;
	if (mode === null || isLeftToSettings) return args;
	const staysForced = mode === "yolo" && args.some(arg => FORCE_YOLO.includes(getFlagName(arg)));
	return staysForced ? args : [...others, APPROVAL_MODE, mode];
}

/** Applies edits to the config's `args` since the launch, which take precedence over the record. */
function withEditedArgs(record: SessionRecord, launch: Launch, configured: string[]): string[] {
	const { commandLine } = record;
	const isDistrusted = commandLine?.args.includes(UNTRUSTED) && ![...launch.args, ...launch.extra].includes(UNTRUSTED);
	const args = [...configured, ...launch.extra, ...(isDistrusted ? [UNTRUSTED] : [])];
	const isModeEdited = !areArgsEqual(configured.filter(isApprovalArg), launch.args.filter(isApprovalArg));
	return isModeEdited ? args : withApprovalMode(args, commandLine?.approvalMode ?? null);
}

/** Returns the flags to reopen with, or undefined if unknown. `configured` is the `args` of its repository, if any. */
export function getRestoreFlags(record: SessionRecord, configured?: string[]): string[] | undefined {
	const { commandLine, launch } = record;
	if (launch && configured && !areArgsEqual(configured, launch.args)) return withEditedArgs(record, launch, configured);
	if (commandLine) return withApprovalMode(commandLine.args, commandLine.approvalMode);
	return launch ? [...launch.args, ...launch.extra] : undefined;
}

/** Returns the flags that set the agent's permissions. omp does not save them with a session. */
export function getPermissionFlags(record: SessionRecord): string[] {
	const isPermissionArg = (arg: string, index: number, args: string[]) =>
		isApprovalArg(arg, index, args) || [UNTRUSTED, TOOLS].includes(getFlagName(arg)) || args[index - 1] === TOOLS;
	return getRestoreFlags(record)?.filter(isPermissionArg) ?? [];
}

/** Returns why `up` and `work` cannot reopen the session, as a clause, or undefined if they can. */
export function getRestoreError(record: SessionRecord, configured?: string[]): string | undefined {
	if (record.mode !== "tui") return "it was run by a script or an editor";
	if (record.file === null) return "its conversation was not saved";
	const flags = getRestoreFlags(record, configured)?.map(getFlagName);
	if (!flags) return "its flags, and so its approval mode, are unknown";
	const missing = record.commandLine?.secrets.filter(name => !flags.includes(name)) ?? [];
	return missing.length > 0 ? `it was started with ${missing.join(" and ")}, which is never stored` : undefined;
}

/** Returns why a reopening only offers the session's work, or undefined if the work continues automatically. */
export function getOfferReason({ endedBy, wait, updatedAt }: SessionRecord, now: number): string | undefined {
	if (endedBy === "user") return "you ended it";
	if (wait?.stage === "offered") return "it was not resumed before";
	// Such work is not overdue: it was to stay paused until the next `up`.
	if (wait?.stage === "deadline") return undefined;
	return now - (wait?.dueAt ?? updatedAt) > MAX_OVERDUE_MS ? "it is over 24 hours overdue" : undefined;
}
