import { NO_HISTORY } from "../../registry/history-selectors";
import { SessionList, type Snapshot, toPublicJson } from "../../registry/list";
import { readDialogsBySession } from "../dialog-lines";
import { escapeControls, printError } from "../output";
import { formatStatusLines } from "../status-lines";

const REDRAW_INTERVAL_MS = 500;

/** Switches to the alternate screen, hides the cursor and disables wrapping until exit. */
function enterAlternateScreen(): void {
	process.stdout.write("\x1b[?1049h\x1b[?25l\x1b[?7l");
	process.on("exit", () => process.stdout.write("\x1b[?7h\x1b[?25h\x1b[?1049l"));
	for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
}

async function formatSnapshot(snapshot: Snapshot): Promise<string[]> {
	return formatStatusLines(snapshot, Date.now(), await readDialogsBySession(snapshot.all));
}

async function drawSnapshot(snapshot: Snapshot): Promise<void> {
	const { rows, columns } = process.stdout;
	const text = [...(await formatSnapshot(snapshot)), ...snapshot.problems.map(escapeControls)].join("\n");
	const lines = Bun.wrapAnsi(text, columns, { hard: true, wordWrap: false, trim: false }).split("\n");
	const maxRowCount = rows - 1;
	const visible =
		lines.length > maxRowCount
			? [...lines.slice(0, maxRowCount - 1), `… ${lines.length - maxRowCount + 1} more lines`]
			: lines;
	process.stdout.write(`\x1b[H${visible.map(line => `\x1b[2K${line}`).join("\n")}\n\x1b[J`);
}

async function printSnapshot(snapshot: Snapshot, json: boolean, terminator = "\n"): Promise<void> {
	snapshot.problems.forEach(printError);
	const text = json ? JSON.stringify(toPublicJson(snapshot.sessions)) : (await formatSnapshot(snapshot)).join("\n");
	await Bun.write(Bun.stdout, text + terminator).catch(() => process.exit());
}

async function watchOnScreen(list: SessionList): Promise<never> {
	enterAlternateScreen();
	for (; ; await Bun.sleep(REDRAW_INTERVAL_MS)) await drawSnapshot(await list.read(NO_HISTORY));
}

/** Prints a snapshot whenever a record changes. A countdown tick is not a change. */
async function watchInPipe(list: SessionList, json: boolean): Promise<never> {
	for (let printed = ""; ; await Bun.sleep(REDRAW_INTERVAL_MS)) {
		const snapshot = await list.read(NO_HISTORY);
		const current = JSON.stringify([snapshot.all.map(({ stamp }) => stamp), snapshot.accounts, snapshot.problems]);
		if (current !== printed) await printSnapshot(snapshot, json, json ? "\n" : "\n\n");
		printed = current;
	}
}

export async function runStatus({ watch = false, json = false }): Promise<void> {
	const list = new SessionList();
	if (watch) return process.stdout.isTTY && !json ? watchOnScreen(list) : watchInPipe(list, json);
	await printSnapshot(await list.read(NO_HISTORY), json);
	list.close();
}
