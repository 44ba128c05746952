import { getEventTraits, type NotificationKind } from "../../episode/event-traits";
import type { LogEntry } from "../../episode/log-event";
import { formatLogEntry } from "../../presentation/wording";
import { getLogWithCutOff } from "../../registry/cut-off";
import { NO_HISTORY, selectRecentHistory } from "../../registry/history-selectors";
import { type ListedSession, SessionList } from "../../registry/list";
import { formatClockTime, HOUR, padTwoDigits } from "../../time";
import { findSessions } from "../find-session";
import { formatCell, getColumnWidths, joinCells, printError, printLine, type Style, styleText } from "../output";

const STYLES: Partial<Record<NotificationKind, Style>> = {
	blocked: "yellow",
	billed: "yellow",
	asking: "yellow",
	resumed: "green",
	gaveUp: "red",
	failed: "red",
};

/** Lines are formatted and printed in batches, so that a long log is never in memory as text. */
const BATCH_LINE_COUNT = 500;

interface NamedEntry {
	name: string;
	entry: LogEntry;
}

/** Formats `at` as in "Mon 4 Jan 15:04:05". */
function formatTimestamp(at: number): string {
	const date = new Date(at);
	const day = date.toDateString();
	return `${day.slice(0, 3)} ${date.getDate()} ${day.slice(4, 7)} ${formatClockTime(date)}:${padTwoDigits(date.getSeconds())}`;
}

function formatEntryCell(entry: LogEntry): string {
	const { notification: notificationKind } = getEventTraits(entry.decision);
	// Times in the text are relative to the entry's own day.
	return formatCell({ text: formatLogEntry(entry, entry.at), style: notificationKind && STYLES[notificationKind] });
}

function printEntries(entries: NamedEntry[]): void {
	const names = [...new Set(entries.map(({ name }) => name))];
	const [nameWidth] = getColumnWidths(names.map(name => [name]));
	const nameCells = new Map(names.map(name => [name, formatCell(name, nameWidth)]));
	// Timestamps differ in width only by the day of the month.
	const widest = entries.find(({ entry }) => new Date(entry.at).getDate() >= 10);
	const timestampWidth = widest && formatTimestamp(widest.entry.at).length;
	const formatRow = ({ name, entry }: NamedEntry) => {
		const timestamp = formatTimestamp(entry.at);
		const padding = " ".repeat((timestampWidth ?? timestamp.length) - timestamp.length);
		return joinCells([styleText("dim", timestamp) + padding, nameCells.get(name) ?? "", formatEntryCell(entry)]);
	};
	for (let start = 0; start < entries.length; start += BATCH_LINE_COUNT) {
		const batch = entries.slice(start, start + BATCH_LINE_COUNT);
		console.log(batch.map(formatRow).join("\n"));
	}
}

/** Returns the sessions that match `query`, or all without one, with their logs from `since` on. */
async function readLogs(list: SessionList, query: string | undefined, since: number): Promise<ListedSession[]> {
	const { all, problems } = await list.read(query === undefined ? selectRecentHistory(since) : NO_HISTORY);
	problems.forEach(printError);
	if (query === undefined) return all;
	const ids = new Set(findSessions(all, query).map(({ id }) => id));
	const snapshot = await list.read(({ record }) => (ids.has(record.id) ? since : Infinity));
	return snapshot.all.filter(({ id }) => ids.has(id));
}

export async function runLog(query: string | undefined, { hours }: { hours: number }): Promise<void> {
	const since = Date.now() - hours * HOUR;
	const list = new SessionList();
	const entries = (await readLogs(list, query, since).finally(() => list.close()))
		.flatMap(session => getLogWithCutOff(session).map(entry => ({ entry, name: session.name })))
		.filter(({ entry }) => entry.at >= since)
		.sort((a, b) => a.entry.at - b.entry.at);
	if (entries.length === 0) printLine(`Nothing happened in the last ${hours} h.`);
	else printEntries(entries);
}
