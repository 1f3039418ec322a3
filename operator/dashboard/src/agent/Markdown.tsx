// An agent's Markdown. It becomes elements that are made here: HTML stays text, and no picture is loaded.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";
import "../styles/markdown.css";
import { WebLink } from "../ui/parts.tsx";
import { Pieces } from "./pieces.ts";

/** Some texts take the lexer quadratic time, so a longer piece is shown as it was written. */
const LONGEST_PIECE = 20_000;
/** Short rows are padded to their table's width, so a little text can make millions of cells. */
const MOST_CELLS = 50_000;
/** Deeper nesting would leave no room for the words. */
const DEEPEST = 10;
const ENTITIES = new Map(
  Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" }),
);

export function Markdown({ source }: { source: string }) {
  const pieces = useRef(new Pieces());
  if (!pieces.current.isContinuedBy(source)) pieces.current = new Pieces();
  return (
    <div class="markdown">
      {pieces.current.of(source).map((piece, index) => (
        <Piece key={index} source={piece} />
      ))}
    </div>
  );
}

function Piece({ source }: { source: string }) {
  return useMemo(() => {
    const tokens = source.length <= LONGEST_PIECE && cellsIn(source) <= MOST_CELLS && lex(source);
    if (tokens) return <>{render(tokens, 0)}</>;
    return /^(```|~~~)/m.test(source) ? <pre>{source}</pre> : <p class="text">{source}</p>;
  }, [source]);
}

/** The most cells that tables in this text could have. */
function cellsIn(source: string): number {
  const lines = source.split("\n");
  const widest = lines.reduce((most, line) => Math.max(most, line.split("|").length), 0);
  return widest * lines.length;
}

/** The lexer recurses, so enough nesting makes it throw. */
function lex(source: string): Token[] | undefined {
  try {
    return new Lexer({ gfm: true }).lex(source);
  } catch {
    return undefined;
  }
}

function render(tokens: Token[], depth: number): ComponentChildren {
  return tokens.map((token) =>
    depth > DEEPEST ? token.raw : element(token as MarkedToken, depth),
  );
}

function element(token: MarkedToken, depth: number): ComponentChildren {
  const inside = (tokens: Token[]) => render(tokens, depth + 1);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p class="text">{inside(token.tokens)}</p>;
    case "heading":
      return (
        <h3 class="text" data-depth={token.depth}>
          {inside(token.tokens)}
        </h3>
      );
    case "blockquote":
      return <blockquote>{inside(token.tokens)}</blockquote>;
    case "list": {
      const items = token.items.map((item) => <li>{inside(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return <Table token={token} inside={inside} />;
    case "code":
      return <pre>{token.text}</pre>;
    case "hr":
      return <hr />;
    case "br":
      return <br />;
    case "strong":
      return <strong>{inside(token.tokens)}</strong>;
    case "em":
      return <em>{inside(token.tokens)}</em>;
    case "del":
      return <del>{inside(token.tokens)}</del>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <Link url={token.href} words={token.text} label={inside(token.tokens)} />;
    case "image":
      return <Link url={token.href} words="" label={`Picture: ${token.text || "untitled"}`} />;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? inside(token.tokens) : decoded(token.text);
    case "html":
      return token.block ? <p class="text">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return token.raw;
  }
}

const decoded = (text: string) =>
  text.replace(/&(#?\w+);/g, (entity, name: string) => ENTITIES.get(name) ?? entity);

/** Its words can claim anything, so a link also shows the host that it leads to. */
function Link({ url, words, label }: { url: string; words: string; label: ComponentChildren }) {
  const address = URL.parse(url);
  if (!address || !/^https?:$/.test(address.protocol)) {
    return (
      <>
        {label}
        {url !== words && <span class="muted"> ({url})</span>}
      </>
    );
  }
  const showsHost = `${words}/`.startsWith(`${address.origin}/`) && !words.includes("@");
  return (
    <>
      <WebLink url={address.href}>{label}</WebLink>
      {!showsHost && <bdi class="muted"> ({address.host})</bdi>}
    </>
  );
}

interface TableProps {
  token: Tokens.Table;
  inside: (tokens: Token[]) => ComponentChildren;
}

function Table({ token: { header, rows }, inside }: TableProps) {
  return (
    <div class="table" tabindex={0}>
      <table>
        <thead>
          <tr>
            {header.map((cell) => (
              <th data-align={cell.align}>{inside(cell.tokens)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {row.map((cell) => (
                <td data-align={cell.align}>{inside(cell.tokens)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
