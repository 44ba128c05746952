// The commands and their arguments. Each command's code is loaded only when it runs, which keeps `status` fast.

import { Command, InvalidArgumentError } from "commander";
import { EXIT_CODES, getErrorMessage, UserError } from "../errors";
import { VERSION } from "../settings";
import { printError } from "./output";

const PROFILE_OPTION = ["--profile <name>", "use this omp profile"] as const;

const program = new Command("omp-auto-resume")
	.description("Show, control and launch omp sessions that wait out usage limits.")
	.version(VERSION)
	.option(...PROFILE_OPTION)
	.enablePositionalOptions()
	.exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CODES.usage))
	.showHelpAfterError("(add --help for usage)")
	.hook("preAction", (_, action) => {
		const { profile } = action.optsWithGlobals();
		if (profile !== undefined) process.env.OMP_PROFILE = profile;
	});

function addExamples(command: Command, examples: string[]): Command {
	return command.addHelpText("after", ["\nExamples:", ...examples.map(line => `  omp-auto-resume ${line}`)].join("\n"));
}

function addCommand(usage: string, description: string, ...examples: string[]): Command {
	const added = program.command(usage, { isDefault: usage === "status" });
	return addExamples(added.description(description).option(...PROFILE_OPTION), examples);
}

function createIntegerParser(min: number, max: number): (text: string) => number {
	return text => {
		if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
		throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
	};
}

addExamples(program, [
	"status --watch",
	"resume --all",
	'send api "Run the tests again"',
	"work -- --model opus",
	"dash",
]);
program.addHelpText(
	"after",
	"\nExit codes: 0 done, 1 failed, 2 bad arguments or config, 3 something is not installed.",
);

addCommand("status", "list the sessions and each account's windows (the default)", "status --watch", "status --json")
	.alias("ls")
	.option("-w, --watch", "keep it live")
	.option("--json", "print JSON")
	.allowExcessArguments()
	.action(async (options, { args }) => {
		if (args[0])
			program.error(`error: unknown command '${args[0]}'. Use ${program.commands.map(one => one.name()).join(", ")}`);
		await (await import("./commands/status")).runStatus(options);
	});

for (const [type, description] of [
	["resume", "resume a waiting session now"],
	["cancel", "end a session's wait"],
] as const) {
	addCommand(`${type} [session]`, `${description}, by name or id prefix`, `${type} api`, `${type} --all`)
		.option("-a, --all", "every session that has a wait")
		.action(async (session, options) => (await import("./commands/control")).runResumeOrCancel(type, session, options));
}

addCommand(
	"send <session> <text...>",
	"send a message to a session",
	'send api "Run the tests again"',
	'send api --queue "Then update the docs"',
)
	.option("--queue", "run it as a separate run, after the current or interrupted work")
	.passThroughOptions()
	.action(async (session, rawWords: string[], options) => {
		// All that follows the session's name is passed through as text, so commander does not see the option there.
		const followsName = rawWords[0] === "--queue";
		const words = followsName ? rawWords.slice(1) : rawWords;
		await (await import("./commands/control")).runSend(session, words, {
			queue: followsName || options.queue === true,
		});
	});

for (const name of ["approve", "deny"]) {
	const isApproved = name === "approve";
	const description = `show a session's open tool call or plan, and ${name} it`;
	const command = addCommand(`${name} <session>`, description, `${name} api`, `${name} api --dry-run`)
		.option("--id <id>", "answer only the approval with this id")
		.option("--dry-run", "print each open approval with its id, and answer none")
		.action(async (session, options) => (await import("./commands/approve")).runAnswer(isApproved, session, options));
	if (!isApproved) command.option("--reason <text>", "tell the agent why");
}

addCommand("log [session]", "what happened, across sessions", "log", "log api --hours 72")
	.option("--hours <n>", "how far back to look", createIntegerParser(1, 336), 24)
	.action(async (session, options) => (await import("./commands/log")).runLog(session, options));

addCommand("report", "what was done, what changed, what it cost and what is left", "report", "report --hours 72 --json")
	.option("--hours <n>", "how far back to look", createIntegerParser(1, 336), 24)
	.option("--json", "print JSON")
	.action(async options => (await import("./commands/report")).runReport(options));

addCommand("doctor", "check the install, and say how to fix each fault", "doctor --notify")
	.option("--notify", "send a test notification on each channel")
	.action(async options => (await import("./commands/doctor")).runDoctor(options));

addCommand(
	"work [words...]",
	"attach to this directory's tmux session or a task's, or create it",
	"work",
	"work 5",
	"work review -- --model opus",
)
	.usage("[options] [name] [-- omp arguments]")
	.showHelpAfterError("(omp's own arguments go after --, as in: work -- --model opus)")
	.action(async (words: string[]) => {
		const dashes = process.argv.indexOf("--");
		const args = dashes < 0 ? [] : process.argv.slice(dashes + 1);
		const [name, extra] = words.slice(0, words.length - args.length);
		if (extra) program.error("error: work takes one name");
		await (await import("./commands/work")).runWork(name, args);
	});

addCommand(
	"init [directories...]",
	"find git repositories, and choose which to launch",
	"init",
	"init --defaults ~/code",
)
	.option("--defaults", "ask nothing, and take every repository found")
	.action(async (directories, options) => (await import("./commands/init")).runInit(directories, options));

addCommand("add <path>", "add a repository to the config", "add ~/code/api", "add . --name docs")
	.option("--name <name>", "what to call it (default: the directory's name)")
	.action(async (path, options) => (await import("./commands/add")).runAdd(path, options));

addCommand("prompt <repo>", "edit a repository's prompt in $EDITOR", "prompt api", "prompt api --goal")
	.option("--goal", "edit its goal, with which omp starts in goal mode")
	.action(async (repo, options) => (await import("./commands/prompt")).runPrompt(repo, options));

addCommand(
	"up [names...]",
	"run the tasks, give new prompts and reopen stopped work",
	"up",
	"up --until 7am",
	"up --fresh api",
)
	.option("--fresh", "where nothing is running, start a new conversation and give the prompt or goal again")
	.option("--until <time>", "from then on, start no task and pause launched work, as in 07:00 or 7am")
	.option("--no-until", "remove the time that --until has set")
	.option("--keep-until", "start nothing if the --until time has passed, as at boot")
	.action(async (names, options) => (await import("./commands/up")).runUp(names, options));

addCommand("down [names...]", "stop the backlog, and end the launched tmux sessions", "down api", "down --yes")
	.option("-y, --yes", "do not ask")
	.action(async (names, options) => (await import("./commands/down")).runDown(names, options));

const taskCommand = addCommand("task", "manage the backlog that up works through", 'task add api "Fix the rounding"');
const parseTaskId = createIntegerParser(1, 1_000_000_000);

function addTaskCommand(name: string, description: string, ...examples: string[]): Command {
	const added = taskCommand.command(name, { isDefault: name === "list" });
	return addExamples(added.description(description).option(...PROFILE_OPTION), examples);
}

addTaskCommand("add", "add a task", 'task add api "Fix the rounding"', "task add api --file TODO.md")
	.argument("<repo>", "a repository in the config, by name or path")
	.argument("[text...]", 'the prompt, or "-" to read it from stdin')
	.option("--file <path>", "add each open item of a Markdown list")
	.option("--after <id>", "continue from that task's branch", parseTaskId)
	.option("--in-place", "use the checkout, not a worktree")
	.action(async (repo, words, options) => (await import("./commands/task-add")).runTaskAdd(repo, words, options));

addTaskCommand("list", "list the tasks in backlog order (the default)", "task list --json")
	.option("--json", "print JSON")
	.action(async options => (await import("./commands/task-list")).runTaskList(options));

addTaskCommand("show", "print a task's prompt, result and diff", "task show 5")
	.argument("<id>", "the task", parseTaskId)
	.action(async id => (await import("./commands/task-show")).runTaskShow(id));

addTaskCommand("retry", "queue a failed, cancelled or asking task again, and the tasks that it skipped", "task retry 5")
	.argument("<id>", "the task", parseTaskId)
	.action(async id => (await import("./commands/task-edit")).runTaskRetry(id));

addTaskCommand("move", "change the order of a repository's queued tasks", "task move 5 1")
	.argument("<id>", "the task", parseTaskId)
	.argument("<position>", "its new position, where 1 is next", parseTaskId)
	.action(async (id, position) => (await import("./commands/task-edit")).runTaskMove(id, position));

addTaskCommand("remove", "delete tasks, and their worktrees unless those hold changes", "task remove 5 6")
	.argument("<ids...>", "the tasks", (text, ids: number[] = []) => [...ids, parseTaskId(text)])
	.action(async ids => (await import("./commands/task-edit")).runTaskRemove(ids));

addCommand(
	"dash",
	"serve the dashboard on 127.0.0.1",
	"dash",
	"dash --port 9000 --no-browser",
	"dash --url https://host.example.ts.net",
)
	.option("--port <n>", "the port, or 0 for any free one (default: 8787)", createIntegerParser(0, 65535))
	.option("--url <origin>", "accept this https origin from your reverse proxy, and link pushes to it")
	.option("--new-token", "replace the token that --url keeps across restarts")
	.option("--no-browser", "only print the URL")
	.action(async options => (await import("./commands/dash")).runDash(options));

await program.parseAsync().catch(error => {
	printError(`omp-auto-resume: ${getErrorMessage(error)}`);
	process.exit(error instanceof UserError ? error.exitCode : EXIT_CODES.failed);
});
