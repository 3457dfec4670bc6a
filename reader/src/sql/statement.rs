//! Reads a query's text, and refuses what would change anything.

use datafusion::common::TableReference;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::Statement as Standard;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::corrections::decimals;
use super::json;
use crate::{Error, Result};

const MAX_QUERY_BYTES: usize = 1 << 20;
/// How deep parentheses and subqueries may nest.
pub(super) const MAX_DEPTH: usize = 200;

/// A text, cut at the semicolons that end statements.
#[derive(Debug)]
#[non_exhaustive]
pub struct Script<'a> {
    /// Each statement, with the number of the line on which it begins.
    pub statements: Vec<(u64, &'a str)>,
    /// Whether the last statement has its semicolon.
    pub is_complete: bool,
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Vec::new();
        // What cannot be split into tokens stays in the last statement, for the parser to report.
        let is_readable = Tokenizer::new(&GenericDialect, text)
            .tokenize_with_location_into_buf(&mut tokens)
            .is_ok();
        let unreadable = tokens.last().map_or(Location::new(1, 1), |last| last.span.end);
        let mut cursor = Cursor { text, offset: 0, location: Location::new(1, 1) };
        let mut statements = Vec::new();
        let mut begun = None;
        for TokenWithSpan { token, span } in tokens {
            match token {
                Token::Whitespace(_) => {}
                Token::SemiColon => statements.extend(
                    begun.take().map(|(line, start)| (line, &text[start..cursor.seek(span.start)])),
                ),
                _ => begun = begun.or_else(|| Some((span.start.line, cursor.seek(span.start)))),
            }
        }
        if !is_readable {
            begun = begun.or_else(|| Some((unreadable.line, cursor.seek(unreadable))));
        }
        statements.extend(begun.map(|(line, start)| (line, &text[start..])));
        Self { statements, is_complete: begun.is_none() }
    }
}

/// Turns the tokenizer's lines and columns into offsets, going forward only.
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl Cursor<'_> {
    fn seek(&mut self, wanted: Location) -> usize {
        for character in self.text[self.offset..].chars() {
            if self.location >= wanted {
                break;
            }
            self.offset += character.len_utf8();
            self.location = match character {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        self.offset
    }
}

pub(super) fn parse(text: &str, max_operators: usize) -> Result<Statement> {
    let invalid = |problem: &str| Error::Query(problem.to_owned());
    if text.len() > MAX_QUERY_BYTES {
        return Err(invalid("the query has over 1 MiB"));
    }
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let tokens = tokens.map_err(|error| unreadable(&error.to_string()))?;
    if tokens.iter().filter(|one| is_operator(&one.token)).count() > max_operators {
        return Err(Error::Query(format!(
            "the query has over {max_operators} keywords and operators; IN (…) takes long lists"
        )));
    }
    if let Some(refusal) = tokens.iter().find_map(first_word).and_then(refusal_of) {
        return Err(refusal);
    }
    let tokens = json::mark_operators(describing_a_call(decimals::keep_long_numbers(tokens)));
    let parser = DFParserBuilder::new(tokens).with_recursion_limit(MAX_DEPTH);
    let mut statements = parser.build()?.parse_statements()?;
    let mut statement = statements.pop_front().ok_or_else(|| invalid("the query is empty"))?;
    if !statements.is_empty() {
        return Err(invalid("a query is one statement; `lakebed sql --file` runs several"));
    }
    let standard = standard_in(&mut statement);
    json::restore_operators(standard.ok_or_else(|| invalid("only a query can be explained"))?);
    Ok(statement)
}

/// Makes the query for the rows of `table` for which `condition` holds.
pub(super) fn parse_selection(
    table: &TableReference,
    condition: &str,
    max_operators: usize,
) -> Result<Statement> {
    let tokens = Tokenizer::new(&GenericDialect, condition).tokenize();
    let tokens = tokens.map_err(|error| unreadable(&error.to_string()))?;
    let depth_after = |depth: usize, token: &Token| match token {
        Token::LParen => Some(depth + 1),
        Token::RParen => depth.checked_sub(1),
        _ => Some(depth),
    };
    if tokens.iter().try_fold(0, depth_after) != Some(0) {
        return Err(unreadable("its parentheses do not match"));
    }
    // The line break ends a comment.
    parse(
        &format!("SELECT * FROM {} WHERE ({condition}\n)", table.to_quoted_string()),
        max_operators,
    )
}

/// The parser cannot describe `records('t')`, but it can `SELECT * FROM records('t')`.
fn describing_a_call(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let all = tokens.iter().map(|one| &one.token).enumerate();
    let start: Vec<_> =
        all.filter(|(_, token)| !matches!(token, Token::Whitespace(_))).take(3).collect();
    if let [(_, Token::Word(verb)), (at, Token::Word(name)), (_, Token::LParen)] = start[..]
        && matches!(verb.keyword, Keyword::DESCRIBE | Keyword::DESC)
        && name.keyword != Keyword::SELECT
    {
        let select = [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
        tokens.splice(at..at, select.map(TokenWithSpan::wrap));
    }
    tokens
}

pub(super) fn is_show_tables(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(standard) if matches!(**standard, Standard::ShowTables { .. }))
        && statement.to_string() == "SHOW TABLES"
}

/// The statement itself, or the one that it explains, unless that is of DataFusion's own kinds.
pub(super) fn standard_in(statement: &mut Statement) -> Option<&mut Standard> {
    match statement {
        Statement::Explain(explain) => standard_in(&mut explain.statement),
        Statement::Statement(standard) => Some(standard),
        _ => None,
    }
}

pub(super) fn unreadable(problem: &str) -> Error {
    let problem =
        problem.replacen("Expected: ", "expected ", 1).replacen(", found: ", ", found ", 1);
    let problem =
        problem.replacen(" at Line: ", " at line ", 1).replacen(", Column: ", ", column ", 1);
    let problem = problem.replace("found EOF", "found its end");
    let advice = match problem.contains("found - ") {
        true => "; a name with a hyphen needs double quotes",
        false => "",
    };
    Error::Query(format!("the query cannot be read: {problem}{advice}"))
}

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => !matches!(word.keyword, Keyword::NoKeyword | Keyword::AS),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Whitespace(_) => false,
        Token::Comma | Token::Period | Token::LParen | Token::RParen => false,
        _ => true,
    }
}

fn first_word(token: &TokenWithSpan) -> Option<Keyword> {
    match &token.token {
        Token::Word(word) => Some(word.keyword),
        _ => None,
    }
}

fn refusal_of(verb: Keyword) -> Option<Error> {
    let advice = match verb {
        Keyword::DELETE | Keyword::UPDATE | Keyword::MERGE | Keyword::TRUNCATE => {
            "To delete rows, run `lakebed topics pause-offload`, and then the DELETE in Spark or \
             Trino; docs/reference/engines.md has the steps"
        }
        Keyword::INSERT => "To add rows, send messages, as `lakebed produce` does",
        Keyword::COPY => {
            "To save an answer, run its query with `lakebed sql --format parquet --output FILE`"
        }
        Keyword::DROP | Keyword::ALTER => {
            "A table follows its topic's schemas, and `lakebed topics delete` deletes a topic"
        }
        Keyword::SET | Keyword::RESET | Keyword::USE => {
            "Each statement stands alone, so name a topic as tenant.namespace.topic"
        }
        Keyword::CREATE => return Some(refusal_to_create()),
        _ => return None,
    };
    Some(refusal(advice))
}

pub(super) fn refusal_to_create() -> Error {
    refusal(
        "For a view, use WITH; to save an answer, `lakebed sql --output FILE`; and to load a file \
         into a topic, `lakebed produce`",
    )
}

fn refusal(advice: &str) -> Error {
    Error::Query(format!("changes are not supported in Lakebed's SQL. {advice}"))
}
