// The countdown widget above omp's editor.

import type { Theme } from "@oh-my-pi/pi-coding-agent";
import type { WaitView } from "../../episode/view";
import { formatBlockName, formatWait, formatWaitStage } from "../../presentation/wording";
import { truncateLine } from "../../text";
import type { Host } from "../omp/host";

interface Content {
	title: string;
	details: string[];
	/** The slash command that ends the wait or accepts the offer. */
	command: string;
}

const WIDGET_KEY = "auto-resume";
const MAX_PROMPT_LENGTH = 40;

function formatQueue([first = "", ...rest]: string[]): string {
	const text = truncateLine(first);
	const shown = text.length > MAX_PROMPT_LENGTH ? `${text.slice(0, MAX_PROMPT_LENGTH).toWellFormed()}…` : text;
	return `queued: ${shown}${rest.length > 0 ? ` (+${rest.length})` : ""}`;
}

function createContent(view: WaitView | undefined, queue: string[], isQueueOffered: boolean): Content | undefined {
	const queued = queue.length > 0 ? [formatQueue(queue)] : [];
	const command = `/auto-resume ${view?.stage === "offered" || isQueueOffered ? "now" : "cancel"}`;
	if (!view) {
		return queue.length > 0
			? { title: isQueueOffered ? "Not run" : "After this work", details: queued, command }
			: undefined;
	}
	// omp draws its own countdown for its main agent's wait.
	const isDrawnByOmp = view.stage === "ompWaits" && view.subagents === 0;
	const status = isDrawnByOmp ? formatWaitStage(view) : formatWait(view, Date.now());
	return { title: formatBlockName(view.stop), details: [status, ...queued], command };
}

/** Wraps between the parts, so that the command is never split. */
function renderRows({ title, details, command }: Content, theme: Theme, width: number, hasColor: boolean): string[] {
	const style: Theme["fg"] = (color, text) => (hasColor ? theme.fg(color, text) : text);
	const separator = style("dim", theme.symbols.symbol("sep.dot"));
	const rows = [style("warning", `${theme.symbols.symbol("icon.pause")} ${title}`)];
	for (const part of [...details.map(text => style("muted", text)), style("dim", command)]) {
		const joined = rows.at(-1) + separator + part;
		if (Bun.stringWidth(joined) <= width) rows[rows.length - 1] = joined;
		else rows.push(`  ${part}`);
	}
	return rows;
}

export class Countdown {
	#shownJson?: string;

	constructor(private readonly host: Host) {}

	show(view: WaitView | undefined, queue: string[], isQueueOffered: boolean): void {
		const { ui, mode, hasUI } = this.host.ctx;
		const content = createContent(view, queue, isQueueOffered);
		const json = JSON.stringify(content);
		if (!hasUI || json === this.#shownJson) return;
		this.#shownJson = json;
		if (!content) ui.setWidget(WIDGET_KEY, undefined);
		else if (mode !== "tui") ui.setWidget(WIDGET_KEY, renderRows(content, ui.theme, Number.MAX_SAFE_INTEGER, false));
		else {
			ui.setWidget(WIDGET_KEY, (_, theme) => ({
				render: width => renderRows(content, theme, width - 2, true).map(row => ` ${row}`),
			}));
		}
	}

	/** Makes the next `show` draw the widget even if it is unchanged, since omp may have dropped it. */
	invalidate(): void {
		if (this.#shownJson) this.#shownJson = "";
	}
}
