import { readSessions } from "../../registry/list";
import type { TaskState } from "../../store/task";
import { createReport, selectReportHistory } from "../../tasks/report";
import {
	convertToPublicReport,
	formatCost,
	formatEntryDuration,
	formatReportHeadline,
	listEntryDetails,
	listFlags,
	type ReportEntry,
} from "../../tasks/report-view";
import { readBacklog } from "../../tasks/store";
import { formatExcerpt } from "../../text";
import { HOUR } from "../../time";
import { formatBacklogHolds } from "../backlog-lines";
import { type Cell, escapeControls, formatTable, printError, type Style, styleText, wrapText } from "../output";

const STYLES: Partial<Record<TaskState, Style>> = { done: "green", asking: "yellow", failed: "red" };
const INDENT = " ".repeat(4);
const MAX_TITLE_LENGTH = 50;

function createRow(entry: ReportEntry, now: number): Cell[] {
	const { name, taskId, title, state, costUsd } = entry;
	return [
		{ text: name, style: "bold" },
		String(taskId ?? ""),
		Bun.sliceAnsi(title, 0, MAX_TITLE_LENGTH, "…"),
		{ text: state, style: STYLES[state] },
		formatEntryDuration(entry, now),
		costUsd === null ? "" : formatCost(costUsd),
	];
}

/** The details follow `row` on its line if they fit. A command is never wrapped, so that it can be pasted. */
function formatEntry(entry: ReportEntry, row: string, rowWidth: number): string[] {
	const { nextCommand, lastAnswer, reason } = entry;
	const details = listEntryDetails(entry).join("  ");
	const suffix = escapeControls([details, nextCommand].filter(Boolean).join("  "));
	const fitsOnRow = rowWidth + 2 + Bun.stringWidth(suffix) <= (process.stdout.columns || Infinity);
	const flags = listFlags(entry);
	const answer = lastAnswer && formatExcerpt(lastAnswer);
	return [
		fitsOnRow && suffix ? `${row}${" ".repeat(rowWidth + 2 - Bun.stringWidth(row))}${suffix}` : row,
		...(!fitsOnRow && details ? wrapText(details, INDENT) : []),
		...(!fitsOnRow && nextCommand ? [INDENT + escapeControls(nextCommand)] : []),
		...(flags.length > 0 ? [styleText("yellow", `${INDENT}Take a look: it ${flags.join(" and ")}.`)] : []),
		...(answer && answer !== reason ? wrapText(answer, `${INDENT}> `).map(line => styleText("dim", line)) : []),
	];
}

export async function runReport({ hours, json }: { hours: number; json?: boolean }): Promise<void> {
	const since = Date.now() - hours * HOUR;
	const { all: sessions, problems } = await readSessions(selectReportHistory(since));
	problems.forEach(printError);
	const [backlog, now] = [readBacklog(), Date.now()];
	const report = createReport({ backlog, sessions, since, now });
	if (json) return console.log(JSON.stringify(convertToPublicReport(report)));

	const rows = formatTable(
		report.entries.map(entry => createRow(entry, now)),
		[{ column: 2 }, { column: 0, keepEnd: true }],
	);
	const rowWidth = rows.reduce((width, row) => Math.max(width, Bun.stringWidth(row)), 0);
	const sections = [
		wrapText(formatReportHeadline(report, now), ""),
		report.entries.flatMap((entry, index) => formatEntry(entry, rows[index] ?? "", rowWidth)),
		formatBacklogHolds(backlog).flatMap(line => wrapText(line, "")),
	];
	console.log(sections.flatMap(lines => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n"));
}
