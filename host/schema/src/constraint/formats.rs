//! A pattern for each common `format`. It matches every valid string, and few others.

const DATE: &str = concat!(
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)",
    // The 29th of February, in years that four divides and in centuries that 400 does.
    r"|(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29)",
);
const HOURS_AND_MINUTES: &str = r"(?:[01]\d|2[0-3]):[0-5]\d";
const OCTET: &str = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
const LABEL: &str = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
const EMAIL_ATOM: &str = r"[\w!#$%&'*+/=?^`{|}~-]+";
const URI_CHARACTER: &str = r"(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9a-fA-F]{2})";

pub(super) fn pattern(format: &str) -> Option<String> {
    let time =
        format!(r"{HOURS_AND_MINUTES}:(?:[0-5]\d|60)(?:\.\d+)?(?:[zZ]|[+-]{HOURS_AND_MINUTES})");
    let host = format!(r"{LABEL}(?:\.{LABEL})*");
    let hex = "[0-9a-fA-F]";
    let body = match format {
        "date" => DATE.into(),
        "time" => time,
        "date-time" => format!("{DATE}[tT]{time}"),
        "duration" => {
            let time = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)";
            let date = r"(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)";
            format!(r"P(?:{date}(?:{time})?|{time}|\d+W)")
        }
        "email" => {
            let local = format!(r#"(?:{EMAIL_ATOM}(?:\.{EMAIL_ATOM})*|"(?:[^"\\]|\\.)*")"#);
            format!(r"{local}@(?:{host}|\[[\w:.]+\])")
        }
        "hostname" => host,
        "ipv4" => format!(r"{OCTET}(?:\.{OCTET}){{3}}"),
        "ipv6" => format!(r"(?:{hex}{{0,4}}:){{2,8}}(?:{hex}{{0,4}}|{OCTET}(?:\.{OCTET}){{3}})"),
        "uuid" => format!("{hex}{{8}}(?:-{hex}{{4}}){{3}}-{hex}{{12}}"),
        "uri" => format!("[a-zA-Z][a-zA-Z0-9+.-]*:{URI_CHARACTER}*"),
        "uri-reference" => format!("{URI_CHARACTER}*"),
        _ => return None,
    };
    Some(format!("^{body}$"))
}
