//! Street addresses, number plates and dates of birth that are made of harmless parts.

use std::ops::Range;

use super::mark::{Findings, Mark};
use super::text::{
    behind, has_digit, is_among, is_han, is_hangul, is_month, opening, run_end, run_start, runs,
    runs_near, within, word_before,
};

pub(super) fn find(found: &mut Findings) {
    let text = found.text();
    for number in runs_near(text, |byte| byte.is_ascii_digit(), |c| c.is_ascii_digit()) {
        let street = english(text, &number)
            .or_else(|| chinese(text, &number))
            .or_else(|| korean(text, &number));
        if let Some(range) = street {
            found.mask(range, Mark::Address);
        } else if let Some(range) = plate(text, &number) {
            found.mask(range, Mark::Id);
        } else if let Some(range) = distant_date(text, &number) {
            found.mask(range, Mark::Date);
        }
    }
}

/// `12 High Street, Flat 4, Leeds`
fn english(text: &str, number: &Range<usize>) -> Option<Range<usize>> {
    const STREETS: &str = "street st avenue ave road rd boulevard blvd lane ln drive dr court ct \
        way place pl terrace square highway hwy parkway crescent close circle trail row loop \
        gardens";

    let start = run_end(text, number.end, |c| c.is_ascii_alphabetic());
    text[start..].starts_with(' ').then_some(())?;
    let near = within(text, start, 90);
    let end =
        run_end(near, start, |c| c.is_alphanumeric() && c < '\u{3000}' || " ,.#-'".contains(c));
    let mut parts = runs(text, start..end, char::is_alphanumeric).take_while(|word| {
        text[word.clone()].starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit())
    });
    let street =
        parts.by_ref().take(5).skip(1).find(|word| is_among(&text[word.clone()], STREETS))?;
    let mut end = street.end;
    for part in parts {
        // A full stop after a whole word ends the sentence; after `St` or `Apt` it does not.
        let is_abbreviation = end - run_start(text, end, char::is_alphabetic) <= 3;
        if text[end..part.start].contains('.')
            && !(is_abbreviation
                && (has_digit(&text[part.clone()]) || text[end..part.start].contains(',')))
        {
            break;
        }
        end = part.end;
    }
    Some(number.start..end)
}

/// `北京市朝阳区建国路88号3栋502室`
fn chinese(text: &str, number: &Range<usize>) -> Option<Range<usize>> {
    const UNITS: &str = "号楼 号院 号 號 弄 栋 幢 单元 楼 层 室";

    let is_street =
        text[..number.start].trim_end().ends_with(['路', '街', '道', '巷', '弄', '村', '同']);
    opening(text[number.end..].trim_start(), UNITS).filter(|_| is_street)?;
    let before = behind(text, number.start, 66);
    let place = before.len()
        - run_start(before, before.trim_end().len(), |c| {
            is_han(c) && !"到在是为址往给至的了用绝".contains(c)
        });
    let mut end = number.end;
    while let Some(unit) =
        opening(&text[end..], UNITS).or(text[end..].starts_with(" 号").then_some(" 号"))
    {
        end = run_end(text, end + unit.len(), |c| c.is_ascii_alphanumeric());
    }
    Some(number.start - place..end)
}

/// `서울시 강남구 테헤란로 152`
fn korean(text: &str, number: &Range<usize>) -> Option<Range<usize>> {
    let street_end = text[..number.start].trim_end_matches(' ').len();
    text[..street_end].ends_with(['로', '길', '동']).then_some(())?;
    let street = run_start(text, street_end, |c| is_hangul(c) || c.is_ascii_digit());
    let mut start = street;
    loop {
        let region = word_before(text, start);
        if !region.ends_with(['시', '구', '군', '도', '읍', '면'])
            && !is_among(region, "서울 부산 인천 대전 광주 경기")
            || region == "다시"
        {
            break;
        }
        start -= region.len() + 1;
    }
    let end = run_end(text, number.end, |c| c.is_ascii_digit() || " ,-번길동호층".contains(c));
    (start < street).then(|| start..text[..end].trim_end_matches([' ', ',']).len())
}

/// `京A12345`, `12가 3456`
fn plate(text: &str, number: &Range<usize>) -> Option<Range<usize>> {
    const PROVINCES: &str = "京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼";
    const USES: &str =
        "가나다라마거너더러머버서어저고노도로모보소오조구누두루무부수우주바사아자배하허호";

    let is_serial = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '·';
    let serial = run_start(text, number.start, is_serial)..run_end(text, number.end, is_serial);
    if let Some(province) =
        text[..serial.start].chars().next_back().filter(|&c| PROVINCES.contains(c))
        && (6..=9).contains(&serial.len())
    {
        return Some(serial.start - province.len_utf8()..serial.end);
    }
    let rest = text[number.end..].strip_prefix(|c| USES.contains(c))?.trim_start_matches(' ');
    let digits = run_end(rest, 0, |c| c.is_ascii_digit());
    (matches!(number.len(), 2 | 3) && digits == 4)
        .then(|| number.start..text.len() - rest.len() + digits)
}

/// `March 14, 1985` or `1985年3月14日`: a day so long ago is most likely a birthday.
fn distant_date(text: &str, year: &Range<usize>) -> Option<Range<usize>> {
    (year.len() == 4 && ("1900".."2015").contains(&&text[year.clone()])).then_some(())?;
    if text[year.end..].starts_with(['年', '년']) {
        let end = run_end(text, year.end, |c| c.is_ascii_digit() || " 年月日년월일".contains(c));
        return text[year.end..end]
            .contains(['月', '월'])
            .then(|| year.start..text[..end].trim_end().len());
    }
    let near = year.start - behind(text, year.start, 20).len();
    let words: Vec<_> = runs(text, near..year.start, |c| c.is_ascii_alphanumeric()).collect();
    let [.., first, second] = &words[..] else {
        return None;
    };
    let is_month = |word: &Range<usize>| is_month(&text[word.clone()]);
    let is_day = |word: &Range<usize>| {
        word.len() <= 4 && text[word.clone()].starts_with(|c: char| c.is_ascii_digit())
    };
    ((is_month(first) && is_day(second)) || (is_day(first) && is_month(second)))
        .then_some(first.start..year.end)
}
