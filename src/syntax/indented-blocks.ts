import type { LineRange } from "./outline.ts";

export interface IndentedBlock extends LineRange {
  name: string;
}

/** Matches a line that starts with keywords or a return type, and then has a name and a parameter list. */
const FUNCTION_HEADER_PATTERN =
  /^\s*(?!(?:if|else|elif|for|while|switch|when|guard|catch|return|throw|new|await|case)\b)(?:[\w@<>[\],?*&:.]+\s+){1,8}[*&]*([\p{L}_][\p{L}\p{N}_]*)\s*(?:<[^()]*>)?\(/u;
/** These lines can have the header's indentation without ending its function. */
const CONTINUATION_PATTERN = /^\s*(?:[){#]|$)/;
const CLOSING_PATTERN = /^\s*(?:\}|end\b)/;
const MAX_HEADER_LENGTH = 200;
const MAX_BLOCK_LINES = 400;

/**
 * Finds the outermost functions of a file that has no parser, such as Kotlin, Swift or Objective-C, by indentation: a
 * function ends at the closing line that is indented like its header.
 */
export function findIndentedBlocks(lines: string[]): IndentedBlock[] {
  const blocks: IndentedBlock[] = [];
  for (let index = 0; index < lines.length; index++) {
    const block = findIndentedFunction(lines, index);
    if (!block?.isClosed) continue;
    blocks.push({ name: block.name, startLine: block.startLine, endLine: block.endLine });
    index = block.endLine - 1;
  }
  return blocks;
}

/** Returns the function whose header is `lines[index]`. `isClosed` is false if no closing line ends it, as in Python. */
export function findIndentedFunction(
  lines: string[],
  index: number,
): (IndentedBlock & { isClosed: boolean }) | undefined {
  const header = lines[index] ?? "";
  const name = header.length <= MAX_HEADER_LENGTH && FUNCTION_HEADER_PATTERN.exec(header)?.[1];
  if (!name || /\b(class|struct|object)\s/.test(header)) return undefined;
  const indentation = header.search(/\S/);
  const bodyLines = lines.slice(index + 1, index + MAX_BLOCK_LINES);
  const endOffset = bodyLines.findIndex((text) => text.search(/\S/) <= indentation && !CONTINUATION_PATTERN.test(text));
  const lastText = bodyLines[endOffset] ?? "";
  const isClosed = CLOSING_PATTERN.test(lastText) && lastText.search(/\S/) === indentation;
  const endLine = index + 1 + (endOffset < 0 ? bodyLines.length : endOffset) + Number(isClosed);
  return { name, startLine: index + 1, endLine, isClosed };
}
