import { formatPath } from "../../registry/omp-directories";
import type { ListedSession } from "../../registry/types";
import type { Task } from "../../store/task";
import { listMergeCommands, readTaskDiff } from "../../tasks/diff";
import { findTaskSession } from "../../tasks/session";
import { getTask } from "../../tasks/store";
import { formatChanges, formatCheckStatus, getNextCommand } from "../../tasks/view";
import { formatTime } from "../../time";
import { escapeControls, formatTable, type Style, styleText } from "../output";
import { TASK_STATE_STYLES } from "./task-list";

const DIFF_LINE_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "dim", d: "bold" };

/** Splits `text` into lines, and escapes every control character but the tab. */
const splitLines = (text: string): string[] =>
	text.split(/\r?\n/).map(line => line.split("\t").map(escapeControls).join("\t"));

function formatSection(title: string, text: string | null | undefined): string[] {
	return text ? ["", styleText("bold", escapeControls(title)), ...splitLines(text).map(line => `  ${line}`)] : [];
}

function formatFields(task: Task, session: ListedSession | undefined): string[] {
	const { workspace, after, startedAt, endedAt } = task;
	const nextCommand = getNextCommand(task, session);
	const fields = {
		Reason: task.reason?.text,
		Next: nextCommand && `omp-auto-resume ${nextCommand}`,
		After: after && `task ${after}, whose changes are in this result and not in the diff below`,
		Started: startedAt && formatTime(startedAt, Date.now()),
		Ended: endedAt && formatTime(endedAt, Date.now()),
		Branch: workspace?.branch,
		Worktree: workspace?.worktree && formatPath(workspace.worktree),
		Checkout: task.inPlace && formatPath(task.repositoryPath),
		Session: task.run && `omp-auto-resume work ${task.id}`,
	};
	return formatTable(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}

export async function runTaskShow(id: number): Promise<void> {
	const task = getTask(id);
	const { repository, state, check } = task;
	const diff = await readTaskDiff(task);
	const session = task.reason?.kind === "dialog" ? await findTaskSession(task) : undefined;
	const lines = [
		`Task ${id} in ${escapeControls(repository)}: ${styleText(TASK_STATE_STYLES[state], state)}`,
		...formatFields(task, session),
		...formatSection("Prompt", task.prompt),
		...formatSection("Last response", task.lastAnswer),
		...(check ? formatSection(`Check: ${check.command}`, `${check.output}\n(${formatCheckStatus(check)})`.trim()) : []),
		...formatSection("To take the result", listMergeCommands(task, diff).join("\n")),
	];
	if (diff) lines.push("", styleText("bold", `Diff: ${formatChanges(diff.changes)}`));
	const patchLines = diff?.patch ? splitLines(diff.patch.replace(/\n$/, "")) : [];
	const footer = diff?.isTruncated ? ["The diff is cut at 2 MB. Use git in the task's directory for the rest."] : [];
	console.log(
		[...lines, ...patchLines.map(line => styleText(DIFF_LINE_STYLES[line[0] ?? ""], line)), ...footer].join("\n"),
	);
}
