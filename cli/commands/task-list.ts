import type { TaskState } from "../../store/task";
import { readBacklog } from "../../tasks/store";
import { getTaskTitle } from "../../tasks/task";
import { convertToPublicTask, formatTaskDetail } from "../../tasks/view";
import { formatBacklogHolds } from "../backlog-lines";
import { formatTable, printLine, type Style, wrapText } from "../output";

const MAX_TITLE_LENGTH = 60;

export const TASK_STATE_STYLES: Record<TaskState, Style | undefined> = {
	queued: undefined,
	running: "bold",
	asking: "yellow",
	done: "green",
	failed: "red",
	skipped: "dim",
	cancelled: "dim",
};

export async function runTaskList({ json }: { json?: boolean }): Promise<void> {
	const backlog = readBacklog();
	const { tasks } = backlog;
	if (json) return console.log(JSON.stringify({ version: 1, tasks: tasks.map(convertToPublicTask) }, null, "\t"));
	if (tasks.length === 0) return printLine('No tasks. Add one with: omp-auto-resume task add <repo> "<text>"');
	const rows = tasks.map(task => [
		task.repository,
		String(task.id),
		Bun.sliceAnsi(getTaskTitle(task), 0, MAX_TITLE_LENGTH, "…"),
		{ text: task.state, style: TASK_STATE_STYLES[task.state] },
		formatTaskDetail(task),
	]);
	const holds = formatBacklogHolds(backlog).flatMap(line => wrapText(line, ""));
	const table = formatTable(rows, [{ column: 2 }, { column: 4 }]);
	console.log([...table, ...(holds.length > 0 ? ["", ...holds] : [])].join("\n"));
}
