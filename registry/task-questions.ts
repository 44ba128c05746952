// Finds the sessions whose task has asked a question in prose. Their own records read "finished".

import { getErrorMessage } from "../errors";
import type { SessionRecord } from "../store/record";

/** Returns the keys of those of `records` whose last response is such a question. A read error goes to `problems`. */
export async function findTaskQuestions(
	directory: string,
	records: SessionRecord[],
	problems: string[],
): Promise<Set<string>> {
	const candidates = records.flatMap(({ key, launch, outcome }) =>
		launch?.taskId !== undefined && outcome?.decision.code === "finished"
			? { key, taskId: launch.taskId, outcomeAt: outcome.at }
			: [],
	);
	if (candidates.length === 0) return new Set();
	try {
		// Loaded on demand, since SQLite would slow every `status`.
		const { TaskDatabase } = await import("../store/task-database");
		using database = new TaskDatabase(directory);
		const asking = candidates.filter(({ taskId, outcomeAt }) => {
			const task = database.findTask(taskId);
			return task?.reason?.kind === "question" && task.run?.handledOutcomeAt === outcomeAt;
		});
		return new Set(asking.map(({ key }) => key));
	} catch (error) {
		problems.push(getErrorMessage(error));
		return new Set();
	}
}
