import { SECOND } from "../../time";
import { TASK } from "./environment";

/** Makes the parent start `count` subagents, with a limit that begins before their first requests. */
export function delegateToSubagents(testEnv, count, durationMs, limit) {
	const { api } = testEnv;
	testEnv.write(
		".omp/agent/agents/counter.md",
		"---\nname: counter\ndescription: Counts\nblocking: true\n---\nCount.\n",
	);
	const texts = Array.from({ length: count }, (_, index) => `Count the rows of table-${index}.`);
	const tasks = texts.map(task => ({ agent: "counter", task, solutionSpace: "narrow" }));
	const reset = Math.ceil((api.now() + durationMs) / SECOND) * SECOND;
	api.reply = () => {
		api.reply = () => ["DONE"];
		api.limit(reset - api.now() - SECOND / 2, limit);
		return [{ tool: "task", input: { context: "none", tasks } }];
	};
	const findFirstRequests = requests =>
		texts.flatMap(text => requests.find(({ body }) => body.includes(text) && !body.includes(TASK)) ?? []);
	return { reset, findFirstRequests };
}
