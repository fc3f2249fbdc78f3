// Evaluates the variable expressions of `rules:if`, `only:variables` and `except:variables`.

export type Variables = Record<string, string | undefined>;
type Value = string | boolean | undefined;

const TOKEN_PATTERN = /\$\{?\w+\}?|"[^"]*"|'[^']*'|\/(?:\\.|[^/\\])*\/[a-zA-Z]*|[=!][=~]|&&|\|\||\w+|\S/g;

/** Never throws: GitLab validates the syntax, so the result for an invalid expression does not matter. */
export function evaluateExpression(expression: string, variables: Variables): boolean {
  const tokens: string[] = expression.match(TOKEN_PATTERN) ?? [];
  const consumeToken = (...expected: string[]) => (expected.includes(tokens[0] ?? "") ? tokens.shift() : undefined);

  function parseOperand(): Value {
    const token = tokens.shift() ?? "null";
    if (token === "!") return !parseOperand();
    if (token === "(") {
      const value = parseDisjunction();
      consumeToken(")");
      return value;
    }
    if (token.startsWith("$")) return variables[token.replace(/\W/g, "")];
    if (/^["']/.test(token)) return token.slice(1, -1);
    return token === "null" ? undefined : token;
  }
  function parseComparison(): Value {
    const left = parseOperand();
    const operator = consumeToken("==", "!=", "=~", "!~");
    if (!operator) return left;
    const right = parseOperand();
    const isMatch = operator.endsWith("~") ? matchesPattern(String(left ?? ""), String(right)) : left === right;
    return isMatch === operator.startsWith("=");
  }
  function parseConjunction(): Value {
    let value = parseComparison();
    while (consumeToken("&&")) value = [value, parseComparison()].every(Boolean);
    return value;
  }
  function parseDisjunction(): Value {
    let value = parseConjunction();
    while (consumeToken("||")) value = [value, parseConjunction()].some(Boolean);
    return value;
  }
  return Boolean(parseDisjunction());
}

/** `pattern` is an RE2 literal such as `/^release/i`. Returns false for any other string. */
export function matchesPattern(text: string, pattern: string): boolean {
  const [, source, flags = ""] = /^\/(.*)\/([a-zA-Z]*)$/s.exec(pattern) ?? [];
  if (source === undefined) return false;
  const isCaseInsensitive = flags.includes("i") || source.includes("(?i)");
  const javascriptSource = source
    .replaceAll("(?i)", "")
    .replaceAll("\\A", "^")
    .replaceAll("\\z", "$")
    .replaceAll("(?P<", "(?<");
  try {
    return new RegExp(javascriptSource, isCaseInsensitive ? "i" : "").test(text);
  } catch {
    return false;
  }
}
