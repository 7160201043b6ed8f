//! People's names that the allow-list lets through: English ones that are also words, and Chinese
//! and Korean ones, whose scripts it does not judge.

use std::ops::Range;

use super::lexicon;
use super::mark::{Findings, Mark};
use super::text::{
    is_among, is_capitalised, is_han, is_hangul, opening, run_end, runs_near, word_after,
    word_before,
};

pub(super) fn find(found: &mut Findings) {
    let text = found.text();
    english(found);
    if text.is_ascii() {
        return;
    }
    // The clues are the bytes that these scripts' letters start with in UTF-8.
    for run in runs_near(text, |byte| matches!(byte, 0xe3..=0xe9), is_han) {
        for (offset, _) in text[run.clone()].char_indices() {
            let start = run.start + offset;
            if let Some(length) = chinese(&text[..start], &text[start..run.end]) {
                found.mask(start..start + length, Mark::Name);
            }
        }
    }
    for word in runs_near(text, |byte| matches!(byte, 0xea..=0xed), is_hangul) {
        if let Some(length) = korean(text, word.clone()) {
            found.mask(word.start..word.start + length, Mark::Name);
        }
    }
}

fn english(found: &mut Findings) {
    const TITLES: &str = "mr mrs ms dr prof";
    const DEEDS: &str = "said says asked asks wants wanted reported wrote thinks told mentioned \
        needs has had is was will from and approved requested found noticed suggested owns left \
        prefers likes knows believes sent emailed called filed joined \
        cannot can could should would did does broke made took gave got saw ran thought";
    const OBJECTS: &str = "the a an it this that my our his her their me us";

    let text = found.text();
    let is_stranger = |word: &str| is_capitalised(word) && !lexicon::is_word(word);
    let mut name_end = None;
    let may_be_capital = |byte| matches!(byte, b'A'..=b'Z' | 0xc0..=0xe2);
    for range in runs_near(text, may_be_capital, |c| c < '\u{3000}' && c.is_alphabetic()) {
        let word = &text[range.clone()];
        if !is_capitalised(word) || text[..range.start].ends_with(['/', '_', ':']) {
            continue;
        }
        let last = word_before(text, range.start);
        let title = text[..range.start]
            .strip_suffix(". ")
            .map_or(last, |before| before.rsplit(' ').next().unwrap_or(last));
        let follows_name = name_end.is_some_and(|end| matches!(&text[end..range.start], " " | "-"));
        let is_name = if is_capitalised(title) && is_among(title, TITLES) {
            true
        } else if lexicon::is_also_name(word) {
            // At the start of a sentence, `Mark the test` is an order and `Mark said` is a person.
            let next = word_after(text, range.end);
            // `Grant reviewed the patch`, unlike `Grant limited access`.
            let is_past_deed = next.ends_with("ed")
                && is_among(word_after(text, range.end + 1 + next.len()), OBJECTS);
            let is_subject = is_among(next, DEEDS)
                || is_past_deed
                || text[range.end..].starts_with(['\'', '’', ',']);
            let has_surname = is_stranger(next)
                || next.starts_with("Mc")
                || text[range.end..].starts_with(" O'")
                || (is_capitalised(next) && lexicon::is_also_name(next));
            let is_inside = !last.is_empty()
                || text[..range.start].ends_with(", ")
                || (text[..range.start].ends_with(": ") && next.is_empty())
                || text[..range.start].ends_with(['(', '@']);
            follows_name || is_subject || has_surname || is_inside
        } else {
            // Surnames are of every kind, but a word that follows a surname starts something else.
            follows_name && !lexicon::is_stem(word)
        };
        if is_name {
            found.mask(range.clone(), Mark::Name);
        }
        let may_go_on = text[range.end..]
            .strip_prefix([' ', '-'])
            .is_some_and(|rest| rest.starts_with(char::is_uppercase));
        name_end = (may_go_on && (is_name || is_stranger(word))).then_some(range.end);
    }
}

/// The length of the Chinese name that `rest` begins with.
fn chinese(before: &str, rest: &str) -> Option<usize> {
    /// Characters that are surnames nearly wherever they appear.
    const SURNAMES: &str = "王李张刘陈杨赵吴郑孙朱郭胡韩冯邓曹彭肖潘袁蒋蔡杜魏吕沈姚卢姜崔谭廖贾韦邱侯邹孟熊秦薛徐宋唐梁董阎郝龚邵張劉陳楊趙吳鄭";
    /// Surnames that are everyday characters too.
    const COMMON_SURNAMES: &str = "周黄林何高马罗谢许曾田于余叶程苏丁任钟陆汪范金石夏付方白江尹雷龙黎史陶贺顾毛万钱严武戴莫孔向汤黃";
    const DOUBLE_SURNAMES: &str = "欧阳 司马 诸葛 上官 司徒 慕容";
    const GIVEN: &str = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀英霞刚桂华玉萍红玲燕鹏辉婷宇浩欣怡晓俊峰建国志海雪梅琳轩涵晨思雨佳嘉慧颖斌波宁丹倩瑞凯小文子春翔飞龙峰兰莉琴晶亮昊博毅青晴悦桐";
    const TITLES: &str = "先生 女士 小姐 老师 经理 总监 主任 医生 博士 同学 教授";
    const INTRODUCTIONS: &str = "姓名： 姓名: 姓名是 名叫 我叫 联系人： 联系人是 负责人： \
        负责人是 收件人：";
    const NOT_NAMES: &str = "一张 这张 那张 每张 两张 几张 多张 三张 哪张 主张 紧张 扩张 夸张 \
        张量 张表 张图 陈述 陈旧 陈列 杜绝 胡乱 子孙 孙子 孙进 行李 桥梁 肖像 程序 方文 于文 于子 \
        于小 于建 于明 于超 于静 于强 何文 何子 向文 向子 范文 叶子 任建 高亮";
    const ENDS_NAME: &str = "的说在和与是已把让给要会将跟对也都就了吗呢吧请发提报确审负反认问处来去那这从到向并或及昨今上下看写做用想同";

    let mut letters = rest.chars();
    let first = letters.next()?;
    let is_introduced = before.ends_with(['：', ':', '是', '叫'])
        && INTRODUCTIONS.split(' ').any(|words| before.ends_with(words));
    let double = opening(rest, DOUBLE_SURNAMES);
    let is_sure = is_introduced || double.is_some() || SURNAMES.contains(first);
    if !is_sure && !COMMON_SURNAMES.contains(first) {
        return None;
    }
    let surname = double.map_or(first.len_utf8(), str::len);
    let after = &rest[surname..];
    if opening(after, TITLES).is_some() || (is_sure && before.ends_with(['小', '老'])) {
        return Some(surname);
    }
    let ends_word =
        |word: &str| word.strip_suffix(first).is_some_and(|head| before.ends_with(head));
    if NOT_NAMES.split(' ').any(|word| rest.starts_with(word) || ends_word(word)) {
        return None;
    }
    let mut given = after.chars().take(2).take_while(|&c| !ENDS_NAME.contains(c));
    let (second, third) = (given.next()?, given.next());
    (is_sure || GIVEN.contains(second))
        .then(|| surname + second.len_utf8() + third.map_or(0, char::len_utf8))
}

/// The length of the Korean name that the word at `range` begins with.
fn korean(text: &str, range: Range<usize>) -> Option<usize> {
    const SURNAMES: &str = "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나엄채원천방공현함변염여추도";
    const GIVEN: &str = "민서지현준영수우진은하윤연예도주혜희경미성재동호훈철승태유정원숙순석상종병광선소아채건빈린규근길나다용욱환혁교엽라세";
    const TITLES: &str = "님 씨 과장 대리 부장 차장 팀장 사원 선생 교수 대표 매니저 책임 선임";
    const PARTICLES: &str = "에게 한테 께 이 가 은 는 을 를 의 과 와 도 입니다";
    const NOT_NAMES: &str = "이미 이상 이유 이동 이하 이재 정상 정도 정수 정규 정지 조정 조건 \
        최소 최상 최종 최근 최선 신규 신호 우선 우수 유지 유연 안정 구성 구현 구현 고정 고유 고도 \
        성공 전환 전용 변경 변수 변환 문서 문지 주소 주석 주기 방지 차원 하나 하지 하도 공유 공용 \
        오류 임의 장소 배경 한도 원상 진정 도구 채용 허용 추정 현재 함수 나중 남은 서명 담당 고객 \
        사용 관리 선생 한다 하다 이다 안건";
    const SYLLABLE: usize = '김'.len_utf8();

    let word = &text[range.clone()];
    let mut syllables = word.chars();
    if !SURNAMES.contains(syllables.next()?) || opening(word, NOT_NAMES).is_some() {
        return None;
    }
    let has_title = |length: usize| {
        let end = range.start + length;
        opening(&text[run_end(text, end, |c| c == ' ')..], TITLES).is_some()
    };
    if let Some(length) = [3 * SYLLABLE, 2 * SYLLABLE, SYLLABLE]
        .into_iter()
        .find(|&length| length <= word.len() && has_title(length))
    {
        return Some(length);
    }
    let (second, third) = (syllables.next()?, syllables.next()?);
    let rest = syllables.as_str();
    let is_given = if word.starts_with(['김', '박', '윤']) {
        GIVEN.contains(second) || GIVEN.contains(third)
    } else {
        GIVEN.contains(second) && GIVEN.contains(third)
    };
    (is_given && (rest.is_empty() || opening(rest, PARTICLES).is_some())).then_some(3 * SYLLABLE)
}
