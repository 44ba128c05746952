import { getErrorMessage } from "../../errors";
import { moveTask, removeTask, retryTask } from "../../tasks/commands";
import { printBacklogHold } from "../backlog-lines";
import { printLine, printResult } from "../output";

export async function runTaskRetry(id: number): Promise<void> {
	const tasks = await retryTask(id);
	for (const task of tasks) printLine(`Task ${task.id} is queued again.`);
	if (tasks[0]) printBacklogHold(tasks[0].repository);
}

export async function runTaskMove(id: number, position: number): Promise<void> {
	printLine(`Task ${id} is at position ${moveTask(id, position)} of its repository's queued tasks.`);
}

export async function runTaskRemove(ids: number[]): Promise<void> {
	// A dependent task has the higher id, and has to go first.
	for (const id of [...new Set(ids)].sort((a, b) => b - a)) {
		try {
			printResult(`Task ${id}`, true, ["removed.", ...(await removeTask(id))].join(" "));
		} catch (error) {
			printResult(`Task ${id}`, false, getErrorMessage(error));
		}
	}
}
