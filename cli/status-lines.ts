// What `status` prints: a headline, the sessions with those that need the user first, and each account's utilization.

import { formatBlockName, formatEvent, formatWait } from "../presentation/wording";
import type { CurrentAccount, DisplayWindow } from "../registry/accounts";
import { formatCutOff } from "../registry/cut-off";
import { isLive, type ListedSession, type Snapshot } from "../registry/list";
import { formatPath } from "../registry/omp-directories";
import { findHeldUpEntry, formatStatusCounts, formatStatusLabel, getStall, hasUnseenOutcome } from "../registry/status";
import type { SessionGroup } from "../registry/types";
import { getUtilizationLevel } from "../registry/utilization-level";
import { formatPercent } from "../text";
import { formatCountdown, formatTime } from "../time";
import { type DialogsBySession, formatAskingLines } from "./dialog-lines";
import { getIdLength } from "./find-session";
import { type Cell, escapeControls, formatLine, formatTable, type Style, styleText, wrapText } from "./output";

const STYLES: Record<SessionGroup, Style | undefined> = {
	needsYou: "red",
	waiting: "yellow",
	working: "green",
	done: undefined,
	inactive: undefined,
};
const LEVELS = { normal: "green", high: "yellow", exhausted: "red" } as const;
const BAR_WIDTH = 20;
/** Aligns a session's detail lines with its name. */
const INDENT = " ".repeat(6);

function formatHeadline(sessions: ListedSession[]): string {
	const statuses = sessions.map(({ status }) => status);
	const prefix = statuses.some(({ group }) => group === "needsYou") ? [] : ["Nothing needs you"];
	return styleText("bold", [...prefix, ...formatStatusCounts(statuses)].join(", "));
}

function formatReasonLines(session: ListedSession, now: number): string[] {
	const { result, wait, process } = session;
	const stall = getStall(session);
	if (stall) return wrapText(formatEvent(stall.entry.decision, now), INDENT);
	if (result?.kind === "cut-off") {
		// The command stays on one line, to be pasted.
		return [...wrapText(formatCutOff(result, wait, now), INDENT), INDENT + escapeControls(result.text)];
	}
	if (result)
		return session.status.group === "needsYou" ? wrapText(result.text, INDENT) : [formatLine(result.text, INDENT)];
	if (process === "suspended" || !wait) return [];
	const heldUp = findHeldUpEntry(session);
	return wrapText(
		heldUp ? formatEvent(heldUp.decision, now) : `${formatBlockName(wait.stop)}: ${formatWait(wait, now)}`,
		INDENT,
	);
}

function formatProcessLines({ process, pid }: ListedSession): string[] {
	if (process === "suspended")
		return wrapText(
			`Its omp (pid ${pid}) is suspended or does not respond. If you suspended it, bring it back, as with fg.`,
			INDENT,
		);
	return process === "unreachable"
		? wrapText("Its socket is missing, so resume and send cannot reach it.", INDENT)
		: [];
}

function formatDetailLines(session: ListedSession, now: number, dialogs: DialogsBySession): string[] {
	const reasonLines = formatAskingLines(session, dialogs.get(session) ?? [], INDENT) ?? formatReasonLines(session, now);
	const queued = session.queued.map(text => formatLine(`Queued: ${text}`, INDENT));
	return [...reasonLines, ...formatProcessLines(session), ...queued];
}

function formatSessionLines(sessions: ListedSession[], now: number, dialogs: DialogsBySession): string[] {
	const [currentDirectory, length] = [process.cwd(), getIdLength(sessions)];
	const isInCurrentDirectory = ({ cwd }: ListedSession) => cwd === currentDirectory;
	const isInTmux = (session: ListedSession) => session.tmux !== null && isLive(session);
	const cells = sessions.map((session): Cell[] => {
		const { group, time } = session.status;
		return [
			(isInCurrentDirectory(session) ? "*" : " ") + (isInTmux(session) ? "t" : " "),
			{ text: session.name, style: "bold" },
			{ text: formatStatusLabel(session.status), style: STYLES[group] },
			time ? `${time.relation} ${formatTime(time.at, now)}` : "",
			formatPath(session.cwd),
			{ text: session.id.slice(0, length), style: "dim" },
		];
	});
	// Truncation keeps a name's suffix, which distinguishes duplicate names.
	const rows = formatTable(cells, [
		{ column: 4, keepEnd: true },
		{ column: 1, keepEnd: true },
	]);
	const lines = sessions.flatMap((session, index) => {
		const previous = sessions[index - 1];
		const gap = previous?.status.group === session.status.group ? [] : [""];
		return [...gap, rows[index] ?? "", ...formatDetailLines(session, now, dialogs)];
	});
	const legend = [
		sessions.some(isInCurrentDirectory) && "* this directory",
		sessions.some(isInTmux) && "t in tmux",
	].filter(Boolean);
	return [formatHeadline(sessions), ...lines, ...(legend.length > 0 ? ["", styleText("dim", legend.join("   "))] : [])];
}

function formatWindowRow({ label, percent, resetsAt }: DisplayWindow, now: number): Cell[] {
	if (percent === null) return ["", label, "", "", "available again, with no new reading"];
	if (resetsAt !== undefined && resetsAt <= now)
		return ["", label, "", "", `has reset since (${formatTime(resetsAt, now)})`];
	const filled = Math.floor((Math.min(Math.max(percent, 0), 100) / 100) * BAR_WIDTH);
	const bar = process.stdout.isTTY ? "█".repeat(filled) + "░".repeat(BAR_WIDTH - filled) : "";
	const reset =
		resetsAt === undefined ? "" : `resets in ${formatCountdown(resetsAt, now)} (${formatTime(resetsAt, now)})`;
	return [
		"",
		label,
		{ text: bar, style: LEVELS[getUtilizationLevel(percent)] },
		formatPercent(percent).padStart(4),
		reset,
	];
}

function formatAccountLines(
	{ provider, name, fetchedAt, displayWindows, paid }: CurrentAccount,
	now: number,
): string[] {
	const head =
		styleText("bold", escapeControls(`${provider} ${name}`)) +
		styleText("dim", `  as of ${formatTime(fetchedAt, now)}`);
	const rows = displayWindows.map(window => formatWindowRow(window, now));
	const billing = paid === "inUse" ? [styleText("yellow", "  Extra usage is being billed.")] : [];
	const body = [...(rows.length > 0 ? formatTable(rows, [{ column: 1 }]) : []), ...billing];
	return body.length > 0 ? ["", head, ...body] : [];
}

export function formatStatusLines(
	{ all, accounts }: Snapshot,
	now: number,
	dialogs: DialogsBySession = new Map(),
): string[] {
	const shown = all.filter(session => session.state !== "ended" || hasUnseenOutcome(session, now));
	const emptyLines = ["No sessions. Start omp with the extension installed, or run:", `${INDENT}omp-auto-resume work`];
	return [
		...(shown.length > 0 ? formatSessionLines(shown, now, dialogs) : emptyLines),
		...accounts.flatMap(account => formatAccountLines(account, now)),
	];
}
