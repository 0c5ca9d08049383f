//! Compiles the part of Python's regular expressions that templates use.

use super::{Class, Program, Step};

const MAX_STEPS: usize = 4096;
const MAX_GROUPS: usize = 64;

#[derive(Default)]
pub struct Compiler<'a> {
    rest: &'a str,
    /// The name of each group, which may be empty.
    pub groups: Vec<String>,
    depth: usize,
}

type Result<T> = std::result::Result<T, &'static str>;

impl<'a> Compiler<'a> {
    pub fn new(pattern: &'a str) -> Self {
        let rest = pattern.strip_prefix("(?s)").unwrap_or(pattern);
        Self {
            rest,
            ..Self::default()
        }
    }

    pub fn compile(&mut self) -> Result<Program> {
        let program = self.alternatives()?;
        self.rest
            .is_empty()
            .then_some(program)
            .ok_or("an unmatched `)`")
    }

    #[inline(never)]
    fn eat(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        rest.map(|rest| self.rest = rest).is_some()
    }

    #[inline(never)]
    fn next(&mut self) -> Result<char> {
        let character = self.rest.chars().next().ok_or("an early end")?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (text, rest) = self.rest.split_once(end).ok_or("an early end")?;
        self.rest = rest;
        Ok(text)
    }

    fn alternatives(&mut self) -> Result<Program> {
        let (mut program, mut branch, mut exits) = (Program::new(), Program::new(), Vec::new());
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                program.push(Step::Fork(1, branch.len() as isize + 2));
                program.append(&mut branch);
                exits.push(program.len());
                program.push(Step::Jump(0));
            } else {
                let atom = self.atom()?;
                branch.extend(self.repeated(atom)?);
            }
            if program.len() + branch.len() > MAX_STEPS {
                return Err("too many parts");
            }
        }
        program.extend(branch);
        for exit in exits {
            program[exit] = Step::Jump((program.len() - exit) as isize);
        }
        Ok(program)
    }

    fn repeated(&mut self, atom: Program) -> Result<Program> {
        let Some((least, most)) = self.bounds() else {
            return Ok(atom);
        };
        let copies = most.unwrap_or(least).max(least);
        if copies.saturating_mul(atom.len() + 1) > MAX_STEPS {
            return Err("too many parts");
        }
        let is_lazy = self.eat("?");
        self.eat("+");
        let fork = |skip| match is_lazy {
            true => Step::Fork(skip, 1),
            false => Step::Fork(1, skip),
        };
        let length = atom.len() as isize + 1;
        let mut program = Program::new();
        (0..least).for_each(|_| program.extend_from_slice(&atom));
        for left in (1..=most.map_or(1, |most| most.saturating_sub(least)) as isize).rev() {
            program.push(fork(left * length + isize::from(most.is_none())));
            program.extend_from_slice(&atom);
        }
        program.extend(most.is_none().then_some(Step::Jump(-length)));
        Ok(program)
    }

    fn bounds(&mut self) -> Option<(usize, Option<usize>)> {
        for (mark, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(mark) {
                return Some(bounds);
            }
        }
        // A brace that starts no count is text.
        let (counts, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        let is_count = |byte: u8| byte == b',' || byte.is_ascii_digit();
        (!counts.is_empty() && counts.bytes().all(is_count)).then(|| {
            self.rest = rest;
            (least.parse().unwrap_or(0), most.parse().ok())
        })
    }

    fn atom(&mut self) -> Result<Program> {
        Ok(vec![match self.next()? {
            '(' => return self.group(),
            '[' => Step::Class(self.class()?),
            '.' => Step::Class(Class::ANY),
            '^' => Step::Start,
            '$' => return Compiler::new(r"(?=\n?\Z)").compile(),
            '\\' if self.eat("A") => Step::Start,
            '\\' if self.eat("Z") || self.eat("z") => Step::End,
            '\\' if self.eat("b") => Step::Boundary,
            '\\' if self.rest.starts_with(|digit| ('1'..='9').contains(&digit)) => {
                Step::Repeat(self.next()? as usize - '1' as usize)
            }
            '\\' if self.rest.starts_with(Class::KINDS) => Step::Class(Class::kind(self.next()?)),
            '\\' => Step::Character(self.escape()?),
            character => Step::Character(character),
        }])
    }

    fn group(&mut self) -> Result<Program> {
        if self.eat("?P=") {
            let name = self.until(')')?;
            let group = self.groups.iter().position(|group| group == name);
            return Ok(vec![Step::Repeat(group.ok_or("a reference to no group")?)]);
        }
        let must_match = self
            .eat("?=")
            .then_some(true)
            .or_else(|| self.eat("?!").then_some(false));
        let name = if must_match.is_some() || self.eat("?:") || self.eat("?>") {
            None
        } else if self.eat("?<=") || self.eat("?<!") {
            return Err("a lookbehind");
        } else if self.eat("?P<") || self.eat("?<") {
            Some(self.until('>')?)
        } else if self.eat("?") {
            return Err("flags or an extension");
        } else {
            Some("")
        };
        let index = self.groups.len();
        self.groups.extend(name.map(String::from));
        self.depth += 1;
        if self.depth.max(index) > MAX_GROUPS {
            return Err("too many groups");
        }
        let body = self.alternatives()?;
        self.depth -= 1;
        self.until(')')?;
        Ok(match (must_match, name) {
            (Some(must_match), _) => vec![Step::Ahead(must_match, body)],
            (_, Some(_)) => [vec![Step::Open(index)], body, vec![Step::Close(index)]].concat(),
            _ => body,
        })
    }

    fn class(&mut self) -> Result<Class> {
        let mut class = Class {
            is_negated: self.eat("^"),
            ..Class::ANY
        };
        while class.ranges.is_empty() && class.kinds.is_empty() || !self.eat("]") {
            let escaped = self.rest.strip_prefix('\\');
            if escaped.is_some_and(|rest| rest.starts_with(Class::KINDS)) {
                self.eat("\\");
                class.kinds.push(self.next()?);
                continue;
            }
            let first = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            class
                .ranges
                .push(first..=if is_range { self.member()? } else { first });
        }
        Ok(class)
    }

    fn member(&mut self) -> Result<char> {
        if self.eat("\\") {
            self.escape()
        } else {
            self.next()
        }
    }

    fn escape(&mut self) -> Result<char> {
        let digits = match self.next()? {
            'n' => return Ok('\n'),
            'r' => return Ok('\r'),
            't' => return Ok('\t'),
            'x' => 2,
            'u' => 4,
            letter if letter.is_ascii_alphanumeric() => return Err("an unknown escape"),
            character => return Ok(character),
        };
        let (code, rest) = self.rest.split_at_checked(digits).ok_or("an early end")?;
        self.rest = rest;
        u32::from_str_radix(code, 16)
            .ok()
            .and_then(char::from_u32)
            .ok_or("an unknown escape")
    }
}
