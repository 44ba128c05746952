// Converts the content of omp's dialogs to `DialogBlock`s. The extension API has neither the parsed form of a question
// nor the current text of a plan.

import type { ToolApprovalRequestedEvent } from "@oh-my-pi/pi-coding-agent";
import type { FormBlock, FormField, FormSpan } from "@oh-my-pi/pi-coding-agent/tools/html-form/parse";
import type { DialogBlock } from "../../session/dialog";
import type { Host } from "./host";

const formatValue = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Returns every argument of the call in full. omp's own prompt truncates long values. */
export function createCallBlocks(event: ToolApprovalRequestedEvent): DialogBlock[] {
	const { toolName, reason, input, prompt, safetyChecks } = event;
	const blocks: DialogBlock[] = [{ kind: "heading", text: `Tool: ${toolName}` }];
	if (reason) blocks.push({ kind: "text", text: `Reason: ${reason}` });
	const isRecord = typeof input === "object" && input !== null && !Array.isArray(input);
	for (const [name, value] of Object.entries(isRecord ? input : { input })) {
		// omp adds `i` to each tool, for the model's description of the call.
		const label = name === "i" ? "intent" : name;
		if (value !== undefined) blocks.push({ kind: "code", label, text: formatValue(value) });
	}
	// Only the prompt lists the provider's safety checks, and an ACP request has no `input`.
	if (safetyChecks || input === undefined) blocks.push({ kind: "code", text: prompt.full });
	return blocks;
}

const joinSpans = (spans: FormSpan[]): string => spans.reduce((joined, { text }) => joined + text, "").trim();

function convertField(field: FormField): DialogBlock[] {
	const label = joinSpans(field.label);
	if (field.kind === "text") return [{ kind: "input", label: label || field.name, defaultValue: field.value }];
	const options = field.options
		.filter(({ disabled }) => !disabled)
		.map(({ label, value, checked }) => ({ label: joinSpans(label) || value, isDefault: checked }));
	return [
		{ kind: "text", text: label },
		{ kind: "choice", isMultiple: field.multi, options },
	];
}

function convertBlock(host: Host, block: FormBlock): DialogBlock[] {
	if (block.kind === "field") return convertField(block.field);
	if (block.kind === "image" || block.kind === "svg") return [{ kind: "text", text: `[image] ${block.alt}`.trim() }];
	const text = host.modules.formData?.blockText?.(block) ?? "";
	if (block.kind === "text") return [{ kind: block.heading ? "heading" : "text", text }];
	return [{ kind: block.kind === "list" ? "text" : "code", text }];
}

/** Returns the form that the `ask` tool shows for `args`, as omp's own parser reads it. */
export function createQuestionBlocks(host: Host, args: unknown): DialogBlock[] {
	const html = host.modules.askTool?.recoverAskHtml?.(args);
	const form = host.modules.formParser?.parseHtmlForm?.(html ?? "");
	if (!form) return [];
	const convertBlocks = (blocks: FormBlock[]) => blocks.flatMap(block => convertBlock(host, block));
	const sectionBlocks = form.sections.flatMap(({ title, blocks }): DialogBlock[] => [
		{ kind: "heading", text: joinSpans(title) },
		...convertBlocks(blocks),
	]);
	const cardBlocks = form.cards.flatMap(({ blocks, yes, no }): DialogBlock[] => [
		...convertBlocks(blocks),
		{ kind: "choice", isMultiple: false, options: [yes, no].map(label => ({ label, isDefault: false })) },
	]);
	return [...sectionBlocks, ...cardBlocks].filter(block => !("text" in block) || block.text !== "");
}

/** Returns the file that holds the plan, which can be edited while its review is open. */
export function resolvePlanPath({ ctx, modules }: Host, planFilePath: string): string | undefined {
	const { localProtocolOptions, sessionManager } = ctx;
	if (!localProtocolOptions) return undefined;
	return modules.planFiles?.resolvePlanFilePath?.(planFilePath, { localProtocolOptions, cwd: sessionManager.getCwd() });
}
