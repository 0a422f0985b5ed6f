import { type ResultBlock, textContent, textOf } from './content.js';

export interface ToolResult {
  text: string;
  isError: boolean;
  /** The same text, with any images and documents. */
  content: ResultBlock[];
}

export function toolResult(content: ResultBlock[], isError: boolean): ToolResult {
  return { text: textOf(content), isError, content };
}

export function failure(text: string): ToolResult {
  return toolResult(textContent(text), true);
}
